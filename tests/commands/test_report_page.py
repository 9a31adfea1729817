"""The page in a real browser."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import Toy, toy_table
from playwright.sync_api import sync_playwright

import harness

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="chromium is not on PATH")

SCRIPT = "<script>alert(1)</script>"
IMAGE = '"><img src=x onerror=alert(1)>'
TEMPLATE = "{{ 7 * 7 }}</svg></pre>\x1b[2J"
LONG = "long" * 50


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI needs chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=["auc", "log_loss", "rmse"])
def reported(request, tmp_path_factory):
    """A binary, a multiclass and a regression run, with markup wherever a user's text can be."""
    table, signal = toy_table()
    table["colour"] = table.colour.map({"red": IMAGE, "green": TEMPLATE, "blue": LONG})
    table["id"] = [f"<b>{row}</b>" for row in table.id]
    table[TEMPLATE] = pd.date_range("2020-01-01", periods=len(table))
    classes = {"auc": [SCRIPT, IMAGE], "log_loss": [SCRIPT, IMAGE, LONG]}.get(request.param)
    table["<i>y"] = np.array(classes)[pd.qcut(signal, len(classes), labels=False)] if classes else signal
    table[IMAGE] = signal  # a leak, whose name a warning shows
    toy = Toy(tmp_path_factory.mktemp(request.param))
    table = table.rename(columns={"a": SCRIPT, "b": LONG})
    positive = SCRIPT if request.param == "auc" else None
    toy.create(table, target="<i>y", metric=request.param, positive=positive, models=["linear", "tree"]).run()
    return toy, harness.report("toy", workspace=toy.workspace)


@pytest.mark.parametrize("width", [400, 1400])
def test_the_page_is_quiet_fits_and_keeps_text_as_text(browser, reported, width):
    path = reported[1].path
    with browser.new_context(viewport={"width": width, "height": 900}, offline=True) as context:
        page, complaints, requests = context.new_page(), [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda complaint: complaints.append(complaint))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("h2").all_inner_texts() == ["Forecast", "Data", "Models", "Errors", "History"]
        assert page.locator("script, img, td b, th i").count() == 0
        assert page.locator(".plot path").last.bounding_box()["width"] > 100
        shown = page.inner_text("body")
    assert complaints == []
    assert requests == [path.as_uri()]
    assert all(text in shown for text in (SCRIPT, IMAGE, r"{{ 7 * 7 }}</svg></pre>\x1b[2J", "Warning."))
    assert "\x1b" not in shown


def test_a_notebook_keeps_its_own_styles(browser, reported):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.set_content("<h2 id='own'>Own</h2><p class='card'>Own</p>" + reported[1].errors._repr_html_())
        style = "(element, name) => getComputedStyle(element)[name]"
        assert page.locator("#own").evaluate(style, "fontSize") == "24px"
        assert page.locator("p.card").evaluate(style, "borderTopWidth") == "0px"
        assert page.locator("div.card").first.evaluate(style, "borderTopWidth") == "1px"
