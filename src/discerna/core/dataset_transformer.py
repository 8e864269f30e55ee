"""The protocol of corrections that need a whole `Dataset`, and not only its measurements."""

from typing import NamedTuple, Protocol


class DatasetTransformer[D](Protocol):
    """A fitted correction that reads the metadata of the samples, and may remove rows."""

    @property
    def metadata_columns(self) -> tuple[str, ...]:
        """The columns that it reads, beside the features and the label."""

    @property
    def needs_whole_batches(self) -> bool:
        """Whether a sample's output depends on other rows."""

    @property
    def log_base(self) -> float | None:
        """The base, if the values are logarithms."""

    def describe(self) -> str:
        """Return what it does to new samples, or "" for nothing."""

    def transform(self, data: D) -> D:
        """Return the corrected samples, with `preparation` set."""


class IdentityTransformer(NamedTuple):
    """A `DatasetTransformer` that changes nothing."""

    metadata_columns: tuple[str, ...]
    needs_whole_batches: bool = False
    log_base: float | None = None

    def describe(self) -> str:
        """Return ""."""
        return ""

    def transform[D](self, data: D) -> D:
        """Return `data`."""
        return data
