"""Score plots, biplots and their menus."""

import numpy as np
from support import assert_close

from discerna.core.dataset import make_dataset
from discerna.figures.components import plot_biplots, plot_scores
from discerna.figures.menus import add_menu

COMPONENT_NAMES = ["PC1", "PC2", "PC3"]
AXIS_TITLES = ["PC1 (50%)", "PC2 (30%)", "PC3 (20%)"]


def make_scores():
    scores = np.random.default_rng(0).normal(size=(10, 3))
    return scores, make_dataset(scores).get_info()


def test_score_menu_switches_coordinates_and_axis_titles():
    scores, data = make_scores()
    (menu,) = plot_scores(scores, data, COMPONENT_NAMES, AXIS_TITLES)[0]["layout"]["updatemenus"]
    assert [button["label"] for button in menu["buttons"]] == ["PC1 and PC2", "PC1 and PC3", "PC2 and PC3"]
    trace_update, layout_update = menu["buttons"][2]["args"]
    assert_close(np.column_stack([trace_update["x"][-1], trace_update["y"][-1]]), scores[:, 1:])
    assert [layout_update["xaxis.title.text"], layout_update["yaxis.title.text"]] == AXIS_TITLES[1:]


def test_second_menu_shares_the_row_of_the_first_and_leaves_its_input_unchanged():
    (figure,) = plot_scores(*make_scores(), COMPONENT_NAMES, AXIS_TITLES)
    layout = add_menu(figure, buttons=[])["layout"]
    assert [menu["xanchor"] for menu in layout["updatemenus"]] == ["left", "right"]
    assert layout["height"] == figure["layout"]["height"]
    assert len(figure["layout"]["updatemenus"]) == 1


def test_biplot_draws_the_longest_arrows_with_escaped_names():
    scores, data = make_scores()
    loadings = np.outer(np.arange(1, 26), [0.6, 0.8])
    feature_names = [f"<{number}>" for number in range(1, 26)]
    (figure,) = plot_biplots(loadings, scores[:, :2], feature_names, data, AXIS_TITLES)
    samples, _, arrow_heads = figure["data"]
    assert arrow_heads["text"] == [f"&lt;{number}&gt;" for number in range(25, 5, -1)]
    assert_close(np.abs([samples["x"], samples["y"]]).max(), 25)  # the length of the longest arrow
