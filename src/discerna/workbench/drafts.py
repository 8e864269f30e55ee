"""What a tab shows, as immutable values. Paths are absolute, and inside the project."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from discerna.commands.recipe import Recipe
from discerna.commands.registry import get_command, get_options_class
from discerna.core.options import serialize_options
from discerna.io.options import ReadOptions
from discerna.workbench.sources import DataSource, get_source

type Step = Literal["data", "ask", "results", "apply"]
type FormValues = frozendict[str, Any]
"""The entered options by name. Text that is not valid for its option is kept, and refused by a run."""

COMMON_OPTION_NAMES = ("test", "seed", "shareable")


def set_form_value(values: FormValues, name: str, value: Any) -> FormValues:
    """Return `values` with the option `name` set, or removed if `value` is empty."""
    if value in (None, "", [], ()):
        return frozendict({key: item for key, item in values.items() if key != name})
    return values | {name: tuple(value) if isinstance(value, list) else value}


def accepts_steps(command: str) -> bool:
    """Return whether `command` can apply preprocessing steps."""
    return hasattr(get_options_class(command), "preprocess")


@dataclass(frozen=True)
class DataDraft:
    """A source with everything that was entered for it.

    Attributes
    ----------
    source : str or tuple of str
        The path of the data, "example:NAME", or the paths of several tables.
    read : ReadOptions
        The roles, corrections and excluded rows.
    options_by_table : mapping of str to ReadOptions
        The last options of the source's other tables, such as sheets, by `Table.key`.
    preview_steps : str
        The preprocessing steps of the spectra preview. They affect no run.
    preprocess : tuple of str
        The fixed preprocessing, which every command shares.
    command : str
        The selected command.
    forms : mapping of str to FormValues
        The other entered options of each command.
    common : FormValues
        The entered values of `COMMON_OPTION_NAMES`.
    """

    source: DataSource
    read: ReadOptions = field(default_factory=ReadOptions)
    options_by_table: frozendict[str, ReadOptions] = frozendict()
    preview_steps: str = ""
    preprocess: tuple[str, ...] = ()
    command: str = "compare"
    forms: frozendict[str, FormValues] = frozendict()
    common: FormValues = frozendict()

    @property
    def key(self) -> DataSource:
        """What the project saves the draft under."""
        return self.source

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> Self:
        """Return the draft that builds `recipe`."""
        return cls(get_source(recipe)).with_recipe(recipe)

    def with_recipe(self, recipe: Recipe) -> Self:
        """Return a draft that builds `recipe`, and keeps the forms of the other commands."""
        values: FormValues = frozendict()
        for name, value in serialize_options(recipe.options).items():
            values = set_form_value(values, name, value)
        return replace(
            self,
            source=get_source(recipe),
            read=recipe.read,
            preprocess=getattr(recipe.options, "preprocess", self.preprocess),
            command=recipe.command,
            forms=self.forms | {recipe.command: set_form_value(values, "preprocess", None)},
            common=frozendict(
                {name: value for name in COMMON_OPTION_NAMES if (value := getattr(recipe, name))}
            ),
        )

    def get_form(self, command: str) -> FormValues:
        """Return the options that were entered for `command`."""
        return self.forms.get(command, frozendict())

    def ignores_steps(self, command: str) -> bool:
        """Return whether steps are fixed that the analysis `command` cannot apply."""
        return bool(self.preprocess) and not (accepts_steps(command) or get_command(command).is_inspection)

    def build_recipe(self, command: str | None = None) -> Recipe:
        """Return the recipe of `command`, by default the selected one."""
        command = command or self.command
        steps = {"preprocess": self.preprocess} if accepts_steps(command) else {}
        options = self.get_form(command) | steps
        return Recipe(command=command, data=self.source, read=self.read, options=options, **self.common)


@dataclass(frozen=True)
class SampleFile:
    """A file or pasted cells of new samples, with the reading options and corrections that are its own."""

    source: str
    read: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class TypedSample:
    """A new sample as it was typed: its name, and the text of each column that was filled in."""

    name: str = ""
    values: frozendict[str, str] = frozendict()


@dataclass(frozen=True)
class ApplyDraft:
    """A model with everything that was entered for it.

    Attributes
    ----------
    model : str
        The path of the model file.
    name : str
        The name of that file, or of the run `run_number` that made it.
    files, typed_samples : tuple
        The inputs that the model judges.
    alpha, priors : float or str or None
        What replaces the model's own values.
    entry : TypedSample
        The contents of the form for a typed sample.
    corrected_sample : TypedSample or None
        The one of `typed_samples` that `entry` will replace.
    transfer : FormValues
        The entered options of `transfer`.
    """

    model: str
    name: str = ""
    run_number: int | None = None
    files: tuple[SampleFile, ...] = ()
    typed_samples: tuple[TypedSample, ...] = ()
    alpha: float | None = None
    priors: str | None = None
    entry: TypedSample = TypedSample()
    corrected_sample: TypedSample | None = None
    transfer: FormValues = frozendict()

    def strip_forms(self) -> Self:
        """Return the draft without the contents of its forms, which affect no verdict."""
        return replace(self, entry=TypedSample(), corrected_sample=None, transfer=frozendict())

    @property
    def key(self) -> str:
        """What the project saves the draft under."""
        return self.model


@dataclass(frozen=True)
class Draft:
    """Everything that was entered in a tab. Each change of it can be undone."""

    data: DataDraft | None = None
    apply: ApplyDraft | None = None


@dataclass(frozen=True)
class View:
    """What a tab looks at. It is saved, but affects no run and has no undo."""

    step: Step = "data"
    run_number: int | None = None
    expanded_panels: tuple[str, ...] = ()
    refused_source: DataSource | None = None
    selected_rows: tuple[int, ...] = ()
    compared_run_number: int | None = None
    color_column: str | None = None
    shell: str = ""
    model_panel: str = ""
    corrected_file_index: int | None = None


@dataclass(frozen=True)
class Change:
    """An entry of the undo or redo history: the draft that it restores, and the step that shows it."""

    description: str
    draft: Draft
    step: Step


@dataclass(frozen=True)
class TabState:
    """All that is saved of a tab. The next change to undo or redo is the last one.

    `modified` is the time of the last change of the draft, in nanoseconds since the epoch.
    """

    key: str = ""
    modified: int = 0
    draft: Draft = Draft()
    view: View = View()
    undo_history: tuple[Change, ...] = ()
    redo_history: tuple[Change, ...] = ()
