"""The sliders of a run. Each position is a recipe that differs from the run's in one option."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from discerna.commands.recipe import Recipe
from discerna.core.dataset import DatasetInfo
from discerna.estimators.registry import make_classifier
from discerna.workbench.editing import get_fixed_value, set_fixed_value
from discerna.workbench.labels import get_label
from discerna.workbench.questions import get_view
from discerna.workbench.runs import change_options

ALPHA_STEPS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.2)
_MAX_SLIDER_VALUE = 20


@dataclass(frozen=True)
class Slider:
    """The positions of an option. Each has a caption and a value, and `index` is the current one."""

    label: str
    option: str
    captions: tuple[str, ...]
    values: tuple[Any, ...]
    index: int

    def move_recipe(self, recipe: Recipe, index: int) -> Recipe:
        """Return `recipe` with the option at the position `index`."""
        return change_options(recipe, **{self.option: self.values[index]})


def make_alpha_slider(alpha: float) -> Slider:
    """Return a slider over the usual significance levels and `alpha`."""
    values = tuple(sorted({*ALPHA_STEPS, alpha}))
    return Slider(get_label("alpha"), "alpha", tuple(map(str, values)), values, values.index(alpha))


def list_sliders(recipe: Recipe, data: DatasetInfo) -> Iterator[Slider]:
    """Yield the sliders that affect `recipe`. `data` bounds their ranges."""
    view = get_view(recipe.command)
    rank = min(len(data) - 2, len(data.features))
    for name, is_effective in view.sliders.items():
        if not is_effective(recipe):
            continue
        value = getattr(recipe.options, name)
        if name == "alpha":
            yield make_alpha_slider(value)
        elif name == "select":  # a text option, for which None is no selection
            steps = _list_steps(value, 1, rank, ("auto",), (None,))
            captions = tuple({None: "all", "auto": "automatic"}.get(step, str(step)) for step in steps)
            values = tuple(step and str(step) for step in steps)
            yield Slider(get_label(name), name, captions, values, steps.index(_parse_step(value)))
        else:
            minimum, maximum = {"factors": (1, rank // 2), "clusters": (2, len(data) - 1)}.get(
                name, (1, rank)
            )
            steps = _list_steps(value, minimum, maximum)
            yield Slider(get_label(name), name, _format_steps(steps), steps, steps.index(_parse_step(value)))
    if view.has_complexity_slider:
        yield from _list_complexity_sliders(recipe, data)


def _list_complexity_sliders(recipe: Recipe, data: DatasetInfo) -> Iterator[Slider]:
    """Yield a slider for the method's complexity parameter, if that is an integer."""
    options = recipe.options
    metadata = make_classifier(options.method).metadata
    name = metadata.complexity_parameter
    if name is not None and any(item.name == name and item.value_type is int for item in metadata.parameters):
        value = get_fixed_value(options.set, name)
        steps = _list_steps(value, 1, len(data) - 2)
        values = tuple(set_fixed_value(options.set, name, step) for step in steps)
        yield Slider(get_label(name), "set", _format_steps(steps), values, steps.index(_parse_step(value)))


def _list_steps(
    value: Any, minimum: int, maximum: int, leading: Sequence[Any] = (None,), trailing: Sequence[Any] = ()
) -> tuple[Any, ...]:
    """Return the integers of a range between the `leading` and `trailing` steps, always with `value`."""
    current = _parse_step(value)
    counts = {*range(minimum, max(minimum, min(maximum, _MAX_SLIDER_VALUE)) + 1)}
    steps = (*leading, *sorted(counts | {current} if isinstance(current, int) else counts), *trailing)
    return steps if current in steps else (*steps, current)


def _parse_step(value: Any) -> Any:
    """Return an option's value as a step. Options that also take keywords hold their numbers as text."""
    if not isinstance(value, str):
        return value
    return int(value) if value.strip().isdecimal() else value.strip().lower()


def _format_steps(steps: Sequence[Any]) -> tuple[str, ...]:
    return tuple("automatic" if step is None else str(step) for step in steps)
