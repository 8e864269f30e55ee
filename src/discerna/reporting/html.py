"""The report as one HTML file that works offline."""

import html
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import jinja2
import pandas as pd

from discerna.figures.base import PLOTLY_CONFIG
from discerna.reporting.document import Document
from discerna.reporting.json_values import convert_to_json
from discerna.reporting.sections import MAX_TABLE_ROWS, Item, format_column, truncate_table

type Block = tuple[Literal["text", "table", "figures"], Any]

_WORKBOOK_NOTE = "The workbook has more."
_ATTACHMENT_NOTE = "The buttons at the top save the whole tables."
_MAX_UNWRAPPED_LENGTH = 20
FIGURE_SCRIPT = Path(__file__).parent / "templates" / "figures.js"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("discerna.reporting"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def render_page(document: Document) -> str:
    """Return the whole HTML page."""
    remainder = _ATTACHMENT_NOTE if document.attachments else _WORKBOOK_NOTE
    return _TEMPLATES.get_template("report.html").render(
        document=document,
        sections=[
            (section, build_blocks(section.items, document.max_table_rows, remainder))
            for section in document.sections
        ],
        config=PLOTLY_CONFIG,
        plotly=find_plotly_script().read_text(encoding="utf-8"),
    )


def render_iframe(document: Document) -> str:
    """Return the page in an iframe, which isolates its styles and scripts from a notebook's."""
    source = html.escape(render_page(document))
    style = "width:100%;height:720px;border:0"
    return f'<iframe title="discerna report" srcdoc="{source}" style="{style}"></iframe>'


def render_table(block: dict[str, Any]) -> str:
    """Return the HTML of the content of a "table" block."""
    return _TEMPLATES.get_template("table.html").render(block=block)


def build_blocks(
    items: list[Item], max_rows: int = MAX_TABLE_ROWS, remainder: str = _WORKBOOK_NOTE
) -> list[Block]:
    """Return a section's items as blocks. Consecutive figures form one block."""
    blocks: list[Block] = []
    for are_figures, group in groupby(items, key=lambda item: isinstance(item, dict)):
        if are_figures:
            blocks.append(("figures", [convert_to_json(figure, compact=True) for figure in group]))
            continue
        for item in group:
            if isinstance(item, str):
                blocks.append(("text", item))
            else:
                blocks.append(("table", _build_table_block(*truncate_table(item, max_rows, remainder))))
    return blocks


def find_plotly_script() -> Path:
    """Return the path of plotly.js without importing plotly, which the page does not otherwise need."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def _build_table_block(visible: pd.DataFrame, note: str) -> dict[str, Any]:
    cells = [format_column(column) for _, column in visible.items()]
    return {
        "columns": list(zip(map(str, visible.columns), map(_choose_css_class, visible.dtypes, cells))),
        "rows": list(zip(*cells)),
        "note": note,
    }


def _choose_css_class(dtype: Any, cells: list[str]) -> str:
    if dtype.kind in "iuf":
        return "number"
    return "long" if any(len(cell) > _MAX_UNWRAPPED_LENGTH for cell in cells) else "short"
