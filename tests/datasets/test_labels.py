from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aaver
from aaver import AaverError, read_dataset, times

CLEAN = """path,vehicle,camera,split
nord/é 1.jpg,007,a,query
süd/2.jpg,7,b,gallery
süd/3.jpg,NA,b,gallery
"""


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    return read_dataset(tmp_path / "labels.csv").records


def test_labels_stay_text(tmp_path):
    records = read(tmp_path, CLEAN)
    assert [record.vehicle for record in records] == ["007", "7", "NA"]
    assert records[0].path == tmp_path / "nord" / "é 1.jpg"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,vehicle,camera", "Path,ID,Camera ID").replace("query", "Query"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",note\n"),
        CLEAN.replace("\n", ",,\n"),
        "Survey, March; file\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN + CLEAN,
        CLEAN.replace("NA,b", "NA,B"),
    ],
)
def test_a_file_as_people_save_it_is_the_clean_one(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_of_spreadsheets(tmp_path, encoding):
    assert read(tmp_path, CLEAN, encoding) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.jpg,1\n", "no header row with a 'path' column"),
        ("path,vehicle\n", "holds no images"),
        ("path,vehicle\na.jpg,1\n,2\n", "line 3: the path is empty"),
        ("path,split\na.jpg,val\n", "line 2: the split is 'val'"),
        ("path,vehicle\na,b.jpg,1\n", "line 2: more cells"),
        ("path,vehicle\na.jpg,1\na.jpg,2\n", "line 3: a.jpg is vehicle '2' here and '1' on line 2"),
        ("path,id,plate\na.jpg,1,X\n", "'id' and 'plate' could each be the vehicle"),
        ('path,vehicle\n"a.jpg,1\nb.jpg,2\n', "quote is left open"),
    ],
)
def test_a_wrong_or_ambiguous_file_names_the_cause(tmp_path, text, message):
    with pytest.raises(AaverError, match=f"labels.csv.*{message}"):
        read(tmp_path, text)


@given(
    st.lists(st.sampled_from([*',;"\n\r\t\0 \\é', "path", "vehicle", "split", "train", "a.jpg"]))
)
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    try:
        records = read(tmp_path_factory.mktemp("fuzz"), "path,vehicle\n" + "".join(pieces))
    except AaverError as error:
        assert "labels.csv" in str(error)
    else:
        assert not any(record.path.is_file() for record in records)


def test_a_short_text_in_utf_8_is_kept_as_written(tmp_path):
    assert read(tmp_path, "path,vehicle\na.jpg,№1\n")[0].vehicle == "№1"


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("date,time", "2026-04-03,083015", "2026-04-03T08:30:15+02:00"),
        ("date,time", "2026-04-03,83015", "2026-04-03T08:30:15+02:00"),
        ("date,time", "2026-04-03,0830", "2026-04-03T08:30:00+02:00"),
        ("date,time", "2026-04-03,2015", "2026-04-03T20:15:00+02:00"),
        ("date,time", "2026-04-03,08:30:15.123456", "2026-04-03T08:30:15.123000+02:00"),
        ("date,time", "2026-04-03,08:30:15+0100", "2026-04-03T09:30:15+02:00"),
        ("date,time", "2026-04-03,2026-04-04 00:10", "2026-04-04T00:10:00+02:00"),
        ("date,time", "2026-04-03,", None),
        ("date", "2026-04-03 08:30", "2026-04-03T08:30:00+02:00"),
        ("Start Time", "2026-04-03 08:30", "2026-04-03T08:30:00+02:00"),
        ("Time (UTC)", "2026-04-03 08:30", "2026-04-03T10:30:00+02:00"),
        ("Date,Time (UTC)", "3 April 2026,08:30", "2026-04-03T10:30:00+02:00"),
        ("Time (UTC)", "2026-04-03T08:30:00Z", "2026-04-03T10:30:00+02:00"),
    ],
)
def test_a_time_in_one_column_or_two(tmp_path, header, cells, expected):
    (record,), zone = read(tmp_path, f"path,{header}\na.jpg,{cells}\n"), ZoneInfo("Europe/Paris")
    found = record.time and times.from_stored(times.to_stored(record.time, zone), zone).isoformat()
    assert found == expected


def test_a_column_that_is_not_read_is_named(tmp_path, capsys, small, crops):
    (record,) = read(tmp_path, f"path,Camera Name,Seen at\n{crops[0]},north,noon\n")
    assert record.camera == "north" and "not used: 'Seen at'" in capsys.readouterr().err
    with aaver.Gallery(None, small) as gallery:
        assert "not used: 'Seen at'" in gallery.add(tmp_path / "labels.csv").notes[0]
