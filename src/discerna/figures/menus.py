"""Drop-down menus inside a figure. They need no server, so they also work in a saved report."""

from collections.abc import Mapping
from typing import Any

from discerna.figures.base import Figure, escape_text

MAX_VIEWS = 15
"""Maximum number of entries that callers should put in a menu, so that it fits beside the plot."""

CAPTION_MENU = "caption"
"""The name of a menu whose selected entry alone identifies the view, so an exported figure names it."""
STYLE_MENU = "style"
"""The name of a menu or slider whose entries show the same data, so only the selected one is printed."""

_MENU_HEIGHT_PX = 35


def combine_views(views: Mapping[str, Figure]) -> Figure:
    """Return the first figure of `views`, with a menu that switches to each of the others.

    A menu entry replaces only the x and y coordinates and the axis titles, so all figures must have
    the same traces in the same order. The keys of `views` are the labels of the entries.
    """
    first_view = next(iter(views.values()))
    if len(views) == 1:
        return first_view
    buttons = [_make_view_button(label, view) for label, view in views.items()]
    layout_updates = [button["args"][1] for button in buttons]
    return add_menu(first_view, buttons, name=CAPTION_MENU if layout_updates[0] == layout_updates[1] else "")


def add_menu(figure: Figure, buttons: list[dict[str, Any]], active_index: int = 0, name: str = "") -> Figure:
    """Return a copy of `figure` with a menu of plotly `buttons` between its title and its plot area.

    The first menu is aligned left and a second one right. `active_index` is the initially selected entry.
    `name` may be `CAPTION_MENU` or `STYLE_MENU`.
    """
    layout = dict(figure["layout"])
    existing_menus = layout.get("updatemenus", [])
    menu = {
        "buttons": buttons,
        "active": active_index,
        "name": name,
        "y": 1.01,
        "yanchor": "bottom",
        "bgcolor": "white",
        "font": {"size": 11},
    }
    if existing_menus:
        menu |= {"x": 1, "xanchor": "right"}
    else:
        menu |= {"x": 0, "xanchor": "left"}
        layout["margin"] = layout["margin"] | {"t": layout["margin"]["t"] + _MENU_HEIGHT_PX}
        layout["height"] += _MENU_HEIGHT_PX
        layout["title"] = layout["title"] | {"y": 1, "yanchor": "top", "pad": {"t": 16}}
    layout["updatemenus"] = [*existing_menus, menu]
    return figure | {"layout": layout}


def _make_view_button(label: str, view: Figure) -> dict[str, Any]:
    trace_update = {axis: [trace[axis] for trace in view["data"]] for axis in "xy"}
    layout_update: dict[str, str | bool] = {}
    for axis in ("xaxis", "yaxis"):
        layout_update[f"{axis}.title.text"] = view["layout"][axis]["title"]["text"]
        layout_update[f"{axis}.autorange"] = True
    return {"label": escape_text(label), "method": "update", "args": [trace_update, layout_update]}
