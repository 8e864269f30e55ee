"""The classes on which a classifier is trained: those that the user names, or all but the controls."""

import re

import numpy as np

from discerna.core.dataset import Dataset, DatasetInfo
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option

_MAX_LISTED_CLASSES = 30
# "Pool", "standard" and "control" alone are not listed, since they also name real classes.
_CONTROL_NAME = re.compile(
    r"(?P<qc>(pool(ed)?|intra|inter|long|study)?(qcs?|qualitycontrols?)(pool(ed)?|samples?)?\d*)"
    r"|(solvent|process|extraction|method|procedural|reagent|instrument|field)?(blanks?|blk)\d*"
)


def find_control_classes(data: DatasetInfo) -> np.ndarray:
    """Return the mask (n_classes,) of the classes that are named as quality controls or blanks."""
    return np.array([bool(_match_control_name(name)) for name in data.classes], dtype=bool)


def find_qc_class(data: DatasetInfo) -> str | None:
    """Return the first class that is named as quality controls, or None."""
    return next(
        (str(name) for name in data.classes if (match := _match_control_name(name)) and match["qc"]), None
    )


def _match_control_name(name: object) -> re.Match[str] | None:
    return _CONTROL_NAME.fullmatch(re.sub(r"[\W_]", "", str(name).casefold()))


def select_classes(data: Dataset, requested: tuple[str, ...], option_name: str = "classes") -> Dataset:
    """Return the unlabeled samples and those of the `requested` classes, by default all but the controls.

    A name that matches no class exactly is matched in any letter case. An error names `option_name`.
    """
    if not len(data.classes):
        return data  # `select_training_samples` explains that labels are required
    if not requested:
        return _exclude_controls(data)
    exact_indices = {str(name): index for index, name in enumerate(data.classes)}
    casefolded_indices = {name.casefold(): index for name, index in exact_indices.items()}
    selected_mask = data.codes < 0
    for value in requested:
        # A comma separates names, unless it is part of one.
        names = [value] if value.casefold() in casefolded_indices else value.split(",")
        for name in map(str.strip, names):
            class_index = exact_indices.get(name, casefolded_indices.get(name.casefold()))
            if class_index is None:
                choices = format_list(data.classes, _MAX_LISTED_CLASSES)
                raise DiscernaError(
                    t"{Option(option_name)}: there is no class {name!r}. Choose from: {choices}."
                )
            selected_mask |= data.codes == class_index
    return data if selected_mask.all() else data.take(selected_mask)


def _exclude_controls(data: Dataset) -> Dataset:
    """Exclude the controls, which are easy to recognise and inflate the accuracy, if two classes remain."""
    control_mask = find_control_classes(data)
    if not control_mask.any():
        return data
    names = format_list(data.classes[control_mask])
    if np.count_nonzero(~control_mask) < 2:
        notify(
            f"Trained on, although named as quality controls or blanks, for lack of other classes: {names}."
        )
        return data
    all_classes = ",".join(map(str, data.classes)) if len(data.classes) <= _MAX_LISTED_CLASSES else None
    notify(
        t"Left out as quality controls or blanks: {names} "
        t"({format_count(int(data.class_counts[control_mask].sum()), 'row')}). "
        t"To train on them, name the classes with {Option('classes', all_classes)}."
    )
    return data.take(~np.append(control_mask, False)[data.codes])
