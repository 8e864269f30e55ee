"""Snapshots of the stored type ids and fields, one file for each archive format and version.

``python tests/stored_schemas.py`` adds new types to the snapshots of the current versions. It never
changes an existing entry, since that needs a new format version. To regenerate the snapshot of an
unreleased version, delete its file first.
"""

import json
from functools import cache
from pathlib import Path

from discerna.commands.result_archive import RESULT_FORMAT
from discerna.core.storable import STORED_TYPES
from discerna.models.archive_format import MODEL_FORMAT
from discerna.persistence.archive import import_packages

SCHEMA_DIRECTORY = Path(__file__).parent / "persistence" / "schemas"
MODEL_MODULES = (
    *MODEL_FORMAT.packages,
    "discerna.core.pipeline",
    "discerna.io.grouping_rule",
    "discerna.io.schema",
    "discerna.model_selection.blending",
)
ARCHIVE_VERSIONS = {"model": MODEL_FORMAT.version, "result": RESULT_FORMAT.version}


@cache
def describe_types(format_name):
    """Return the fields by type id: of the types in model files, or of those that only results have."""
    list(import_packages(MODEL_FORMAT.packages if format_name == "model" else RESULT_FORMAT.packages))
    schema = {}
    for type_id, stored_type in STORED_TYPES.items():
        module = stored_type.cls.__module__
        if module.startswith("discerna.") and module.startswith(MODEL_MODULES) == (format_name == "model"):
            fields = {group: getattr(stored_type, group) for group in ("required", "fitted", "optional")}
            schema[type_id] = {group: sorted(names) for group, names in fields.items() if names}
    return schema


def read_schema(format_name, version):
    path = SCHEMA_DIRECTORY / f"{format_name}-{version}.json"
    return json.loads(path.read_text()) if path.exists() else {}


def add_new_types(format_name, version):
    schema = describe_types(format_name) | read_schema(format_name, version)
    lines = [f"  {json.dumps(type_id)}: {json.dumps(fields)}" for type_id, fields in sorted(schema.items())]
    (SCHEMA_DIRECTORY / f"{format_name}-{version}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for format_name, version in ARCHIVE_VERSIONS.items():
        add_new_types(format_name, version)
