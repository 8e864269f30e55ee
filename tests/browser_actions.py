"""What a user does in the workbench, for the tests that drive Chromium."""

import pytest

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
expect = playwright.expect


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def upload_files(page, area, *paths):
    page.get_by_role("group", name=area, exact=True).locator("input[type=file]").first.set_input_files(paths)


def expand_panel(page, title):
    header = page.locator(".collapsible .q-item", has_text=title)
    if header.get_attribute("aria-expanded") != "true":
        header.click()


def choose_option(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def download(page, name, directory):
    with page.expect_download() as download_info:
        click_button(page, name)
    path = directory / download_info.value.suggested_filename
    download_info.value.save_as(path)
    return path


def locate_cell(page, row, field):
    return page.locator(f'.grid [row-index="{row - 1}"] [col-id="{field}"]')


def edit_cell(page, row, field, value):
    expect(locate_cell(page, row, "row")).not_to_be_empty()  # the cells are drawn before their data arrive
    locate_cell(page, row, field).dblclick()
    page.locator(".ag-cell-inline-editing input").fill(value)
    page.keyboard.press("Enter")


def drop_file(page, name, text):
    """Drop a file on the heading of the page."""
    script = """(heading, [name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        heading.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.locator("h1").evaluate(script, [name, text])
