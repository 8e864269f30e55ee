"""The fixed preprocessing steps, which the Data and Ask steps show for as long as they are in force."""

from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import draw_button, draw_text
from discerna.workbench.widgets.reactive import draw_reactive_value


def draw_fixed_steps(tab: Tab) -> None:
    """Draw the fixed preprocessing, if there is any, with a button that releases it."""

    def get_sentence() -> str | None:
        data = tab.data
        if not data.preprocess:
            return None
        steps = "; ".join(data.preprocess)
        if tab.view.step == "ask" and data.ignores_steps(data.command):
            return f"This analysis takes the variables as they are. It cannot use the fixed steps: {steps}."
        return f"The analyses use these steps: {steps}."

    def release_steps() -> None:
        tab.update_data("release the fixed steps", preprocess=())
        tab.restore_count += 1

    def draw_sentence(sentence: str) -> None:
        draw_text(sentence)
        draw_button("Let the analyses choose", release_steps, "link")

    draw_reactive_value(get_sentence, draw_sentence, "line fixed-steps")
