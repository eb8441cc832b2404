"""The page, in a real browser."""

import csv
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import aaver

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        # No name resolves, so the page can load nothing from elsewhere.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=chromium, args=[offline, "--no-proxy-server"]
        )


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        yield page
        assert not faults


def test_search_by_a_box_in_a_frame_then_why_then_from_a_match(page, api, crops, tmp_path):
    frame, crop = Image.new("RGB", (640, 400), "grey"), Image.open(crops[4])
    frame.paste(crop, (300, 200))
    frame.save(tmp_path / "frame.png")
    page.goto(str(api.base_url))
    page.locator("input[type=file]").set_input_files(tmp_path / "frame.png")
    shown = page.get_by_role("img", name="The query").bounding_box()
    corners = ((300, 200), (300 + crop.width, 200 + crop.height))
    for (x, y), press in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(
            shown["x"] + x * shown["width"] / 640, shown["y"] + y * shown["width"] / 640
        )
        press()
    expect(page.get_by_role("heading", name="Seen before", exact=True)).to_be_visible()
    best = page.locator(".card").first
    expect(best).to_contain_text(f"{MARKUP}2026-04-03 08:04:00")

    best.get_by_role("button", name="Why").click()
    expect(page.locator("dialog .pair canvas")).to_have_count(2)
    expect(page.locator("dialog .parts figure").first).to_be_visible()
    page.keyboard.press("Escape")
    best.get_by_role("link", name="Search from sighting 5").click()
    expect(page.locator(".card")).to_have_count(11)
    page.get_by_label("Camera").select_option("north")
    expect(page.locator(".card")).to_have_count(6)


def test_review_by_keyboard_with_undo(page, api, street):
    page.goto(f"{api.base_url}#review")
    for key, shown in (
        ("", "60%"),
        ("s", "40%"),
        ("u", "60%"),
        ("k", "40%"),
        ("d", "Nothing more"),
    ):
        if key:
            page.keyboard.press(key)
        expect(page.locator("main")).to_contain_text(shown)
    with aaver.Gallery(street) as gallery:
        assert [(pair.first, pair.second) for pair in gallery.unsure()] == [(10, 11)]
        gallery.link()
        assert gallery.describe(12)[0].linked != gallery.describe(1)[0].linked


def test_journeys_download_and_every_view_fits_a_phone(page, api):
    page.set_viewport_size({"width": 360, "height": 740})
    for view, text in (
        ("search/1", "before"),
        ("review", "Same"),
        ("add", "crops"),
        ("journeys", "Vehicle 1"),
    ):
        page.goto(f"{api.base_url}#{view}")
        expect(page.locator("main")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
    with page.expect_download() as download:
        page.get_by_role("link", name="Origin-destination CSV").click()
    with download.value.path().open() as file:
        (row,) = csv.DictReader(file)
    assert (row["origin"], row["destination"], row["matched_trips"]) == ("north", MARKUP, "2")


def test_an_empty_gallery_says_how_to_begin_and_takes_crops(page, serve, crops, tmp_path):
    (tmp_path / "bad.jpg").write_text("text")
    with serve(tmp_path / "new.db") as api:
        page.goto(str(api.base_url))
        page.get_by_role("link", name="Add crops").click()
        page.get_by_label("Camera").fill("gate")
        page.locator("input[type=file]").set_input_files([*crops, tmp_path / "bad.jpg"])
        expect(page.locator("main")).to_contain_text("12 added, 0 present already, 1 failed")
        assert api.get("/api/info").json()["cameras"]["gate"]["sightings"] == 12
