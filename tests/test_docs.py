"""The manual's examples, as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import aaver
from films import Drive, film

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


@pytest.fixture
def folder(drawn, crops, tmp_path, monkeypatch):
    """The files that the examples name."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(crops[0].parent, "crops")
    for crop, name in zip(crops, ("query.jpg", "other.jpg"), strict=False):
        shutil.copy(crop, name)
    data = aaver.read_dataset(drawn)
    for name, records in {
        "labels": data.split("gallery")[:16],
        "test": data.split("gallery"),
        "train": data.split("train")[:16],
    }.items():
        rows = (f"{r.path},{r.vehicle},{r.camera}\n" for r in records)
        Path(f"{name}.csv").write_text("path,vehicle,camera\n" + "".join(rows))


def follow(page, cli):
    """Run the page's Python and its `aaver` commands. Return how many there were."""
    count = 0
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S):
        if language == "python":
            exec(code, {})
            count += 1
        elif language == "csv":
            Path("times.csv").write_text(code)
        for line in re.findall(r"^aaver (?!serve|ablate)(.*)", code, re.M):
            status, _, errors = cli(*shlex.split(line, comments=True))
            assert status == 0, (line, errors)
            count += 1
    return count


@pytest.mark.parametrize("page", ["usage", "gallery", "research"])
def test_a_pages_examples_run(folder, cli, page):
    assert follow(f"docs/{page}.md", cli)


def test_reviews_become_a_gallerys_new_model(folder, cli):
    Path("times.csv").write_text("from,to,least\nnorth,south,30\n")
    for camera in ("north", "south"):
        cli("add", "street.db", "crops", "--camera", camera)
    assert follow("docs/journeys.md", cli)
    assert "fine-tuned" in cli("info", "street.db")[1]


def test_the_readmes_examples_run(folder, cli, real_data):
    for name, vehicle in (("north", 1), ("south", 2)):
        film(Path(f"{name}.mp4"), [Drive(vehicle, 0)], 2)
    assert follow("README.md", cli)
    assert Path("matches.png").exists() and Path("tables/origin_destination.csv").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
