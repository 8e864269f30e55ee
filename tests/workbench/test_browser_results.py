"""The Results and Apply steps in Chromium."""

import pandas as pd
from browser_actions import (
    choose_option,
    click_button,
    download,
    drop_file,
    edit_cell,
    expand_panel,
    expect,
    locate_cell,
)
from support import REFERENCE

from discerna.commands.recipe import Recipe

IRIS = pd.read_csv(REFERENCE / "iris.csv")


def get_top(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def test_a_moved_slider_survives_a_reload_and_both_runs_fit_a_narrow_window(tab, open_page):
    tab.submit(Recipe(command="discriminant", data="example:iris", options={"folds": "3"}))
    tab.queue.wait()
    page = open_page(tab.project)
    page.get_by_role("slider", name="Variables kept").press("ArrowLeft")
    expect(page.locator(".heading")).to_contain_text("variables kept: 4")
    page.reload()
    expect(page.locator(".slider")).to_contain_text("Variables kept: 4")
    expect(page.locator(".answer")).to_be_visible()
    for width in (390, 683):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator("h1").bounding_box()["height"] < 60
        assert get_top(page, ".answer") < get_top(page, ".slider") < get_top(page, ".runs")
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
    choose_option(page, "Compare with", "Run 1: Discriminant analysis")
    expect(page.locator(".pair .answer")).to_have_count(2)
    expect(page.locator(".table tbody tr").first.locator("td")).to_have_text(
        ["Variables kept", "4", "not set"]
    )
    assert not page.locator(".message").count()
    drop_file(page, "dropped.csv", "a,b\n1,2\n3,5\n4,4\n")
    expect(page.get_by_role("heading", name="dropped.csv")).to_be_visible()


def test_typed_and_pasted_samples_are_listed_corrected_and_downloaded(tab, open_page, tmp_path):
    tab.submit(
        Recipe(
            command="fit", data="example:iris", options={"method": "lda", "preprocess": "none", "folds": "3"}
        )
    )
    tab.queue.wait()
    names = tab.project.load_result(1).data.features
    samples = IRIS.iloc[[0, 1, 2, 149], :4].set_axis(names, axis=1)
    page = open_page(tab.project)
    click_button(page, "Apply to new samples")
    expand_panel(page, "Type a sample")
    for name, value in zip(names, IRIS.iloc[70 - 1]):
        page.get_by_label(name, exact=True).fill(str(value))
    click_button(page, "Judge this sample")
    expect(page.locator(".answer")).to_contain_text("1 sample: 1 ok (versicolor: 1).")
    click_button(page, "Paste cells")
    page.get_by_label("Pasted cells").fill(samples.to_csv(sep="\t", index=False).replace("4.9", "4..9"))
    click_button(page, "Use these cells")
    expect(page.locator(".message")).to_contain_text("No verdicts on pasted.txt")
    expect(page.locator(".answer")).to_contain_text("From typed samples.")
    click_button(page, "Correct pasted.txt")
    edit_cell(page, 2, "0", "4.9")
    expect(page.locator(".answer")).to_contain_text("5 samples: 5 ok")
    click_button(page, "Close")

    page.get_by_role("slider", name="Alpha").press("ArrowRight")
    expect(page.locator(".answer")).to_contain_text("Alpha: 0.025.")
    click_button(page, "Remove typed 1")
    expect(page.locator(".answer")).to_contain_text("4 samples")
    click_button(page, "Undo")
    expect(page.locator(".inputs strong")).to_have_text(["pasted.txt", "typed 1"])
    assert "0.025" in download(page, "Download Record", tmp_path).read_text(encoding="utf-8")
    verdicts = pd.read_csv(download(page, "Download CSV", tmp_path))
    assert verdicts["verdict"].tolist() == ["setosa"] * 3 + ["virginica", "versicolor"]
    click_button(page, "About this model")
    expect(page.get_by_text("It holds no sample names")).to_be_visible()
    click_button(page, "Move to another instrument")
    click_button(page, "Transfer")
    expect(page.locator(".message")).to_contain_text("Add the standards")


def test_samples_are_colored_selected_and_left_out(tab, open_page, tmp_path):
    table = IRIS.assign(site=["north", "south"] * 75)
    table.iloc[41, :4] = 40
    table.to_csv(tmp_path / "outlier.csv", index=False)
    source = tab.project.uploads.store_paths([tmp_path / "outlier.csv"])
    read = {"label": IRIS.columns[-1], "drop": "site"}
    tab.submit(Recipe(command="pca", data=source, read=read, options={"components": 2}))
    tab.queue.wait()
    tab.update_view(color_column="site")
    page = open_page(tab.project, with_figures=True)
    plot = page.locator(".plot", has_text="Drag around").first
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    expect(plot.locator(".colorbar text")).to_contain_text(["north", "south"])
    bounds = plot.locator(".scatterlayer .trace:has(.point)").first.locator(".point").nth(41).bounding_box()
    page.mouse.move(bounds["x"] - 12, bounds["y"] - 12)
    page.mouse.down()
    page.mouse.move(bounds["x"] + 18, bounds["y"] + 18, steps=5)
    page.mouse.up()
    expect(page.locator(".selection h2")).to_have_text("1 sample selected")
    expect(locate_cell(page, 1, "0")).to_have_text("42")
    assert "<svg" in download(page, plot.get_by_text("SVG").get_attribute("aria-label"), tmp_path).read_text()
    png_path = download(page, plot.get_by_text("PNG").get_attribute("aria-label"), tmp_path)
    assert png_path.read_bytes().startswith(b"\x89PNG")
    click_button(page, "Leave out and run again")
    expect(page.locator(".heading")).to_contain_text("1 row left out")
    assert Recipe.load(download(page, "Download Recipe", tmp_path)).read.exclude_rows == ("42",)
