"""The titles, questions and sliders of the commands. An unlisted command gets a default question."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from discerna.commands.recipe import Recipe
from discerna.commands.registry import COMMANDS


@dataclass(frozen=True)
class Question:
    """Something that a user wants to know, and the commands that answer it."""

    title: str
    description: str
    commands: tuple[str, ...]


@dataclass(frozen=True)
class CommandView:
    """The presentation of one command.

    Attributes
    ----------
    title : str
        The name on buttons and in the list of runs.
    required_role : str or None
        The reading option, such as "label", whose column the command requires.
    estimates_accuracy : bool
        Whether it reports an accuracy, which repeated runs on the same samples bias.
    sliders : mapping
        The options that the Results step offers, each with a test of whether it affects a recipe.
    has_complexity_slider : bool
        Whether the Results step also offers the complexity parameter of its `method`.
    """

    title: str
    required_role: str | None = None
    estimates_accuracy: bool = False
    sliders: Mapping[str, Callable[[Recipe], bool]] = frozendict()
    has_complexity_slider: bool = False


def _is_always_effective(recipe: Recipe) -> bool:
    return True


def _has_test_set(recipe: Recipe) -> bool:
    return bool(recipe.test)


def _has_feature_spaces(recipe: Recipe) -> bool:
    return bool(recipe.options.spaces)


def _has_cluster_count(recipe: Recipe) -> bool:
    options = recipe.options
    return options.method != "dbscan" and not (options.eps or options.min_points)


_SEARCH_SLIDERS = {"components": _has_feature_spaces, "alpha": _has_test_set}
_VIEWS = {
    "compare": CommandView("Compare methods", "label", estimates_accuracy=True, sliders=_SEARCH_SLIDERS),
    "fit": CommandView(
        "One method", "label", estimates_accuracy=True, sliders=_SEARCH_SLIDERS, has_complexity_slider=True
    ),
    "discriminant": CommandView(
        "Discriminant analysis",
        "label",
        estimates_accuracy=True,
        sliders={"select": _is_always_effective, "alpha": _has_test_set},
    ),
    "biomarkers": CommandView("Biomarkers", "label", estimates_accuracy=True),
    "authenticate": CommandView(
        "Class models",
        estimates_accuracy=True,
        sliders={
            "components": lambda recipe: recipe.options.method in ("auto", "simca"),
            "alpha": _is_always_effective,
        },
    ),
    "pca": CommandView(
        "Principal components", sliders=dict.fromkeys(("components", "alpha"), _is_always_effective)
    ),
    "factor": CommandView("Factor analysis", sliders={"factors": _is_always_effective}),
    "cluster": CommandView("Clustering", sliders={"clusters": _has_cluster_count}),
    "regress": CommandView("Regression", "response", estimates_accuracy=True),
    "inspect": CommandView("Inspection"),
}
_QUESTIONS = (
    Question(
        "Tell my classes apart",
        "Find the best method, and how well it will do on new samples.",
        ("compare", "fit"),
    ),
    Question(
        "Which variables matter?",
        "See what separates the classes, and what you can stop measuring.",
        ("discriminant", "biomarkers"),
    ),
    Question(
        "Is it genuine?", "Learn what a class looks like, and reject whatever differs.", ("authenticate",)
    ),
    Question(
        "Explore the structure",
        "Map the samples, spot outliers, and see which variables go together.",
        ("pca", "factor"),
    ),
    Question("Find groups", "Sort the samples into groups, with no classes given.", ("cluster",)),
    Question("Predict a number", "Estimate a quantity from the measurements.", ("regress",)),
    Question("Check my data", "List the problems in the file, and get a clean table.", ("inspect",)),
)


def get_view(command: str) -> CommandView:
    """Return the presentation of a command."""
    return _VIEWS.get(command) or CommandView(command.capitalize())


def list_questions() -> list[Question]:
    """Return the questions, which together offer every registered command that analyses the open data."""
    listed_commands = {command for question in _QUESTIONS for command in question.commands}
    unlisted_commands = (
        name for name, command in COMMANDS.items() if not (name in listed_commands or command.takes_model)
    )
    return [
        *_QUESTIONS,
        *(Question(get_view(name).title, COMMANDS[name].summary, (name,)) for name in unlisted_commands),
    ]


def find_question(command: str) -> Question:
    """Return the question that a command answers."""
    return next(question for question in list_questions() if command in question.commands)
