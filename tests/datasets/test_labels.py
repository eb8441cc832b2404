import pytest
from hypothesis import given
from hypothesis import strategies as st

from aaver import AaverError, read_dataset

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
