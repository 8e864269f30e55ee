"""The options of `discerna inspect`."""

from dataclasses import dataclass
from typing import Literal

from discerna.core.options import define_option

ExportLayout = Literal["discrim", "discrym"]


@dataclass(frozen=True, kw_only=True)
class InspectOptions:
    """The optional export of the clean table."""

    export: str | None = define_option(
        None, "Write the clean table to this .csv or .dat file.", is_path=True, is_output=True
    )
    export_layout: ExportLayout = define_option("discrim", "The layout of an exported .dat file.")
