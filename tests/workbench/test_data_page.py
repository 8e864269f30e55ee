"""The Data step in Chromium: what only a browser can show."""

import numpy as np
import pandas as pd
from browser_actions import (
    choose_option,
    click_button,
    edit_cell,
    expand_panel,
    expect,
    locate_cell,
)

from discerna.workbench.opening import open_source


def test_refused_cell_is_shown_and_corrected_and_roles_are_chosen(open_page, tab, tmp_path):
    rng = np.random.default_rng(0)
    specimens = np.repeat(np.arange(200), 3)
    X = (rng.normal(size=(200, 3))[specimens] + rng.normal(0, 0.3, (600, 3))).round(2)
    frame = pd.DataFrame(X).add_prefix("v").astype(str).replace(r"\.", ",", regex=True)
    frame["MouseID"] = [f"{300 + specimen}_{row % 3}" for row, specimen in enumerate(specimens)]
    frame["Species"] = np.array(["a", "b", "QC"])[specimens % 3]
    frame.iloc[549, 1] = "1,,5"
    frame.to_csv(tmp_path / "typo.csv", sep=";", index=False)
    open_source(tab, tab.project.uploads.store_paths([tmp_path / "typo.csv"]))
    page = open_page(tab.project)
    expect(page.locator(".ag-cell.refused")).to_have_text("1,,5")
    expect(page.locator(".ag-cell.refused")).to_be_in_viewport()
    urls = page.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert 0 < sum("/rows/" in url for url in urls) < 4
    edit_cell(page, 550, "1", "1,5")
    click_button(page, "Species: 3 classes")
    expect(page.locator(".sizes")).to_have_text("600 samples, 3 variables, 3 classes")
    expect(locate_cell(page, 1, "0")).to_have_text(frame.iloc[0, 0])

    choice = page.get_by_role("button", name="Part of MouseID 200 specimens")
    choice.click()
    expect(choice).to_have_attribute("aria-pressed", "true")

    expand_panel(page, "Other roles")
    choose_option(page, "Classes left out", "QC")
    expect(locate_cell(page, 7, "use").locator("input")).not_to_be_checked()
    expect(locate_cell(page, 6, "use").locator("input")).to_be_checked()
    click_button(page, "Undo 550:v1=1,5")
    expect(page.locator(".ag-cell.refused")).to_have_text("1,,5")


def test_spectra_show_their_steps_as_fixed_or_unused_and_their_columns_in_ranges(page, tmp_path):
    rng, axis = np.random.default_rng(0), np.linspace(1000, 1398, 200)
    for index, name in enumerate(["pure", "blend"] * 3):
        (tmp_path / "oils" / name).mkdir(parents=True, exist_ok=True)
        band = rng.uniform(0.8, 1.2) * np.exp(-(((axis - 1100) / 30) ** 2)) + rng.normal(0, 0.002, 200)
        np.savetxt(tmp_path / "oils" / name / f"{index}.txt", np.c_[axis, band])
    page.locator("input[webkitdirectory]").set_input_files(tmp_path / "oils")
    expect(page.locator(".sizes")).to_have_text("6 samples, 200 variables, 2 classes")
    click_button(page, "1st derivative")
    expect(page.locator(".gtitle").last).to_contain_text("derivative")
    assert min(page.locator(".js-plotly-plot").last.evaluate("plot => plot.data[0].y")) < -0.01
    expect(page.locator(".caution")).to_contain_text("Only a preview")
    click_button(page, "Use in the analyses")
    expect(page.locator(".caution")).to_have_count(0)
    page.get_by_label("Steps, in order").fill("")
    expect(page.get_by_role("button", name="Preview the fixed steps")).to_be_visible()
    expect(page.locator(".fixed-steps")).to_contain_text("use these steps: d1")

    page.locator(".q-select", has_text="Columns 1 to 100").click()
    page.get_by_role("option", name="Columns 101 to 200").click()
    expect(page.get_by_role("columnheader", name="1200", exact=True)).to_be_visible()
