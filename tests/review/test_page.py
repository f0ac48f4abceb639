"""The labelling page in Chromium. Skipped where the browser is not installed."""

import shutil
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from cryctl.review.labels import resolve_page_labels
from cryctl.review.server import ReviewServer

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
expect.set_options(timeout=30_000)

_RECORD_PLAYBACK = """
window.playedRanges = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset, duration) {
  playedRanges.push([offset, duration]);
  start.call(this, when, offset, duration);
};
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def open_page(browser, path, labels=(), width=1100):
    """Yield the page and the server's thread, and fail on a script error or a foreign request."""
    problems = []
    with closing(ReviewServer(path, resolve_page_labels(labels))) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            with closing(browser.new_page(viewport={"width": width, "height": 700})) as page:
                page.on("pageerror", problems.append)
                page.on("request", lambda r: r.url.startswith(server.url) or problems.append(r.url))
                page.add_init_script(_RECORD_PLAYBACK)
                page.goto(server.url)
                yield page, thread
        finally:
            server.shutdown()
            thread.join()
    assert not problems


def wait_for_progress(page, count, total=60):
    expect(page.locator("#progress-text")).to_have_text(f"{count} of {total} labelled")


def read_labels(path):
    return pl.read_csv(path, infer_schema=False)["label"].drop_nulls().to_list()


def test_keys_label_undo_and_resume(browser, review_path):
    with open_page(browser, review_path) as (page, thread):
        for count, key in enumerate(["c", "F", "u"]):
            wait_for_progress(page, count)
            page.keyboard.press(key)
        wait_for_progress(page, 3)
        assert read_labels(review_path) == ["cry", "fuss", "unsure"]
        page.keyboard.press("Space")
        page.keyboard.press("ArrowRight")
        assert page.evaluate("playedRanges") == [[3, 2]] * 5 + [[0, 8]]
        colour_count = page.locator("canvas").evaluate(
            "c => new Set(c.getContext('2d').getImageData(0, 0, c.width, c.height).data).size"
        )
        assert colour_count > 10

        page.reload()
        wait_for_progress(page, 3)
        page.keyboard.press("Backspace")
        wait_for_progress(page, 2)
        assert read_labels(review_path) == ["cry", "fuss"]
        start = int(pl.read_csv(review_path)["start"][2])
        expect(page.locator("#window-time")).to_have_text(f"0:{start // 60:02}:{start % 60:02}")

        page.get_by_role("button", name="Finish").click()
        expect(page.locator("#estimate-command")).to_have_text("cryctl estimate review.csv")
        thread.join(30)
        assert not thread.is_alive()


def test_page_stays_on_the_window_until_its_label_is_saved(browser, review_path, fill_labels):
    fill_labels(review_path, 59)
    with open_page(browser, review_path) as (page, _):
        wait_for_progress(page, 59)
        moved_path = review_path.rename("moved.csv")
        page.keyboard.press("l")
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        wait_for_progress(page, 59)

        moved_path.rename(review_path)
        page.keyboard.press("l")
        expect(page.get_by_text("All windows are labelled")).to_be_visible()
        assert read_labels(review_path)[59] == "laugh"


def test_markup_stays_text_on_a_narrow_screen(browser, review_path):
    markup = "<img src=x onerror=alert(1)>" + "w" * 60
    rows = pl.read_csv(review_path, infer_schema=False)
    name = rows["path"][0]
    Path(name).rename(f"{markup}.wav")
    rows.with_columns(pl.col("path").replace(name, f"{markup}.wav")).write_csv(review_path)
    with open_page(browser, review_path, [markup, "other"], width=360) as (page, _):
        wait_for_progress(page, 0)
        expect(page.locator("#file-name")).to_have_text(f"{markup}.wav")
        page.get_by_role("button", name=markup).click()
        wait_for_progress(page, 1)
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert read_labels(review_path) == [markup]
