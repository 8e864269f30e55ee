import io
import json
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import make_blobs

import discerna
from discerna.cli import main
from discerna.core.dataset import make_dataset
from discerna.figures.base import plot_samples
from discerna.figures.components import plot_biplots, plot_scores
from discerna.figures.menus import combine_views
from discerna.reporting import workbook
from discerna.reporting.html import render_page
from discerna.reporting.json_values import convert_to_json
from discerna.reporting.sections import Section, format_column

NAMES = ["</script>", "<b>x", "=1+1"]
TIMEOUT_MS = 180_000


@pytest.fixture(scope="module")
def saved_result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    X, y = make_blobs(60, 3)
    table = pd.DataFrame(X, columns=NAMES).assign(label=np.array(NAMES)[y])
    table.insert(0, "id", [f"{{=A{row}}}<img src=x onerror=alert(1)>" for row in range(60)])
    table.to_csv(directory / "table.csv", index=False)
    result = discerna.compare(directory / "table.csv", label="label", title="<i>Title", comment="=2+2")
    result.save(directory / "out")
    return result, directory


def test_the_report_has_every_section_and_valid_figures(saved_result):
    result, directory = saved_result
    page = (directory / "out/report.html").read_text(encoding="utf-8")
    for text in (
        "Ranking",
        "Sensitivity",
        "Misclassified samples",
        "Variable importance",
        "How the data were read",
        "Random seed: 0",
        result.data.origin.sha256,
    ):
        assert text in page
    assert {"Confusion matrix", "ROC curves", "Principal components"} <= set(result.figures())
    assert result._repr_html_().startswith("<iframe")


def test_json_and_workbook_hold_the_same_numbers(saved_result):
    _, directory = saved_result
    results = json.loads((directory / "out/results.json").read_text())
    sheets = pd.read_excel(directory / "out/results.xlsx", sheet_name=None, engine="calamine")
    assert sheets["Confusion, validation"].iloc[:, 1:].to_numpy().tolist() == results["confusion"]
    assert sheets["Classes"]["Sensitivity"].mean() == pytest.approx(results["estimate"]["balanced_accuracy"])
    assert len(sheets["All candidates"]) == len(results["candidates"])


def test_text_stays_text_in_the_workbook_and_in_csv(saved_result, capsys):
    _, directory = saved_result
    cells = [
        cell
        for sheet in openpyxl.load_workbook(directory / "out/results.xlsx")
        for row in sheet.rows
        for cell in row
    ]
    assert {*NAMES, "=2+2"} <= {cell.value for cell in cells}
    assert "f" not in {cell.data_type for cell in cells}
    main(["predict", str(directory / "out/model.discerna"), str(directory / "table.csv")])
    assert set(pd.read_csv(io.StringIO(capsys.readouterr().out))["closest"]) == {"</script>", "<b>x", "'=1+1"}


@pytest.fixture(scope="module")
def page(saved_result, playwright_driver, chromium_path):
    """A phone's view of a report with hostile names, a menu, a long legend, a 3-D plot and a wide table."""
    result, directory = saved_result
    X = np.random.default_rng(0).normal(size=(60, 3))
    data = make_dataset(X, [*NAMES, *(f"cultivar number {index}" for index in range(27))] * 2)
    axis_titles = ["first", "second", "third"]
    items = [
        *plot_scores(X, data, axis_titles, axis_titles, note="A note that needs several lines " * 3),
        combine_views(
            {
                str(index): plot_samples("Views", X[:4, :2] + index, data.take(np.arange(4)), "x", "y")
                for index in range(7)
            }
        ),
        plot_biplots(X[:3], X, NAMES, data, axis_titles)[1],
        pd.DataFrame([NAMES * 8], columns=[f"Measurement{index}" for index in range(24)]),
    ]
    document = replace(result.to_document(), summary=[], notices=[], sections=[Section("Open", items[:1])])
    document.sections.append(Section("Collapsed", items[1:], collapsed=True))
    (directory / "page.html").write_text(render_page(document), encoding="utf-8")
    flags = ["--disable-background-networking"]
    with playwright_driver.chromium.launch(executable_path=chromium_path, args=flags) as browser:
        page = browser.new_page(viewport={"width": 390, "height": 800})
        errors = []
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
        page.add_init_script(
            "onload = () => (window.titleCount = document.querySelectorAll('.gtitle').length)"
        )
        page.set_default_timeout(TIMEOUT_MS)
        page.goto((directory / "page.html").as_uri())
        yield page
        assert not errors


def list_clipped_texts(page, selector):
    return page.locator(selector).evaluate_all(
        """plots => plots.flatMap(plot => [...plot.querySelectorAll("text")].filter(text => {
            const [outer, inner] = [plot, text].map(element => element.getBoundingClientRect());
            return inner.width && (inner.left < outer.left || inner.right > outer.right
                || inner.top < outer.top || inner.bottom > outer.bottom);
        }).map(text => text.textContent))"""
    )


def test_the_page_is_drawn_at_load_and_fits_a_phone(page):
    assert page.evaluate("titleCount") == 1
    assert page.locator("h1").text_content() == "<i>Title"
    assert set(NAMES) <= set(page.locator(".legendtext").all_text_contents())
    assert set(NAMES) <= set(page.locator("td").all_text_contents())
    assert page.locator("[data-title*='loud']").count() == 0
    assert list_clipped_texts(page, ".figure-live") == []
    toolbar, title = (page.locator(selector).first.bounding_box() for selector in (".modebar", ".gtitle"))
    assert toolbar["y"] + toolbar["height"] <= title["y"]


def test_a_saved_figure_has_the_selected_view_and_no_menu(page):
    page.locator("select").first.select_option("second and third")
    with page.expect_download() as download:
        page.locator("[data-title='Save as SVG']").dispatch_event("click")
    image = download.value.path().read_text(encoding="utf-8")
    assert ">third<" in image
    assert ">first<" not in image
    assert "second and third" not in image


def test_printing_keeps_every_column_legend_entry_and_3d_figure(page):
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    assert list_clipped_texts(page, ".figure-static") == []
    assert page.locator(".figure-static").last.locator("path.point").count() == 60 + 3
    printed_views = page.locator("figure").first.locator(".figure-static .ytitle")
    assert printed_views.all_text_contents() == ["second", "third", "third"]
    assert page.locator(".figure-omitted").text_content().endswith("screen only: 1; 2; 3; 4; 5; 6.")
    assert len(set(page.locator("table.printed th").all_text_contents())) == 24
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 680
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".figure-static, table.printed").count() == 0


def test_a_table_too_large_for_the_workbook_goes_beside_it_whole(saved_result, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_TABLE_CELLS", 400)
    result = saved_result[0]
    result.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "all-candidates.csv")) == len(result.candidates)


def test_figures_keep_the_digits_that_show():
    assert convert_to_json(np.array([1e9 + 0.125, 1e9 + 1, np.nan]), compact=True) == [
        1e9 + 0.125,
        1e9 + 1,
        None,
    ]
    assert convert_to_json(np.array([1 / 3, 1e-12 / 3]), compact=True) == pytest.approx(
        [0.333333, 3.33333e-13], rel=1e-9, abs=0
    )


def test_columns_line_up_without_losing_small_values():
    assert format_column(pd.Series([1.0, 0.97272, np.nan])) == ["1.000", "0.973", ""]
    assert format_column(pd.Series([2012.0, 3.0])) == ["2012", "3"]
    assert format_column(pd.Series([0.5, 8.4e-7, 0.0032], name="variance")) == ["0.500", "8.4e-07", "0.0032"]
    assert format_column(pd.Series([0.5, 8.4e-7], name="p_setosa")) == ["0.500", "0.000"]
    assert format_column(pd.Series([0.5, 8.4e-7], name="Nominal p")) == ["0.5", "8.4e-07"]
    assert format_column(pd.Series([0.0056, 1.2e-7])) == ["0.0056", "1.2e-07"]
