"""The names of the files in a results directory."""

from contextlib import suppress
from pathlib import Path
lazy import json

REPORT_FILE = "report.html"
JSON_FILE = "results.json"
WORKBOOK_FILE = "results.xlsx"
ARCHIVE_FILE = "results.archive"
RECIPE_FILE = "recipe.toml"
MODEL_FILE = "model.discerna"
STANDARD_FILES = (REPORT_FILE, JSON_FILE, WORKBOOK_FILE, ARCHIVE_FILE, RECIPE_FILE, MODEL_FILE)


def list_result_files(directory: Path) -> list[str]:
    """Return the names of the files in `directory` that an analysis wrote."""
    names = list(STANDARD_FILES)
    with suppress(OSError, ValueError, LookupError, TypeError):  # results.json is absent or not ours
        names += map(str, json.loads((directory / JSON_FILE).read_bytes())["extra_files"])
    return [name for name in names if (directory / name).is_file()]
