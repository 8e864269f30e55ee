"""The path from data to verdicts in Chromium, with the keyboard and with names that hold markup."""

import numpy as np
import pandas as pd
import pytest
from browser_actions import download, expect, upload_files
from support import make_blobs

MARKUP_NAMES = ["<img src=x onerror=window.hacked=1>", "</script>{{ 7*7 }}${window.hacked=1}`", "=1+1"]
MAX_TAB_PRESSES = 40


def press_with_keyboard(page, name):
    target = page.get_by_role("button", name=name).last
    expect(target).to_be_visible()
    handle = target.element_handle()
    for _ in range(MAX_TAB_PRESSES):
        if handle.evaluate("control => control === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {name}")


def test_pasted_markup_stays_text_in_an_analysis_that_the_keyboard_starts(page, tmp_path):
    X, y = make_blobs(30, 3, separation=3)
    table = pd.DataFrame(X, columns=[f"{text} mg" for text in MARKUP_NAMES])
    table["class"] = np.array(MARKUP_NAMES)[y]
    table.to_csv(tmp_path / "new.csv", index=False)
    press_with_keyboard(page, "Paste cells")
    page.get_by_label("Pasted cells").fill(table.to_csv(sep="\t", index=False))
    press_with_keyboard(page, "Use these cells")
    expect(page.locator(".classes span")).to_have_text(sorted(MARKUP_NAMES))
    expect(page.get_by_role("columnheader", name=MARKUP_NAMES[0])).to_be_visible()

    press_with_keyboard(page, "Ask another question")
    press_with_keyboard(page, "Which variables matter?")
    expect(page.locator(".panel h2")).to_have_text("Which variables matter?")
    press_with_keyboard(page, "Run")
    expect(page.locator(".table td", has_text=MARKUP_NAMES[0]).first).to_be_attached()
    page.locator(".plot", has_text="Drag around").first.scroll_into_view_if_needed()
    expect(page.locator(".legendtext", has_text=MARKUP_NAMES[0]).first).to_be_attached()

    model = download(page, "Download Model", tmp_path)
    page.locator("[aria-label='Any file'] input").set_input_files(model)
    upload_files(page, "New samples", tmp_path / "new.csv")
    expect(page.locator(".answer")).to_contain_text(MARKUP_NAMES[1])
    verdicts = pd.read_csv(download(page, "Download CSV", tmp_path))
    assert set(verdicts["closest"]) == {*MARKUP_NAMES[:2], "'=1+1"}
    assert page.evaluate("window.hacked") is None and page.locator("img").count() == 0
