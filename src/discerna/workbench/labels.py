"""The labels that the page gives to options."""

from discerna.core.messages import Option

_LABELS = {
    "label": "Class column",
    "response": "Column to predict",
    "group": "Specimen column",
    "batch": "Batch column",
    "qc": "Class of the QC rows",
    "blank": "Class of the blanks",
    "order": "Injection order column",
    "non_detects": "Empty cells are non-detects",
    "log_base": "Base of logarithmic values",
    "max_rsd": "Largest QC RSD (%)",
    "min_blank_ratio": "Smallest ratio to the blanks",
    "max_missing": "Most missing values (%)",
    "id": "Name column",
    "drop": "Columns left out",
    "use": "Columns to add",
    "categories": "Categorical columns",
    "label_case": "Classes that differ in letter case",
    "labels": "Table of classes",
    "missing": "Missing-value codes",
    "below_limit": "Values under a detection limit",
    "exclude_classes": "Classes left out",
    "exclude_rows": "Rows left out",
    "edit": "Corrected cells",
    "preprocess": "Preprocessing",
    "select": "Variables kept",
    "n_components": "Number of components",
    "n_neighbors": "Neighbours",
    "reference": "Reference class",
    "fdr": "False discovery rate",
    "panel_size": "Panel size",
    "aliens": "Non-target samples",
    "set": "Method settings",
    "shareable": "Keep no training rows in the model",
    "test": "Test samples",
}


def get_label(option_name: str) -> str:
    """Return the label of an option's form field."""
    return _LABELS.get(option_name, option_name.replace("_", " ").capitalize())


def format_label(option: Option) -> str:
    """Spell an option as the page labels it."""
    if option.name == "edit":  # this option has no form field
        return "a correction (double-click the cell in the table)"
    label = f"“{get_label(option.name)}”"
    if isinstance(option.value, bool):
        return label if option.value else f"{label} unticked"
    return label if option.value is None else f"{label} set to {option.value}"
