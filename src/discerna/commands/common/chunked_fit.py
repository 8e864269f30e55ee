"""What pca and factor report when the model was fitted on a file that was read in chunks."""

from dataclasses import dataclass

from discerna.core.events import notify
from discerna.core.storable import storable
from discerna.model_selection.data_source import DataSource


@storable("chunked_fit")
@dataclass(frozen=True)
class ChunkedFit:
    """The sample counts of a fit from the statistics of a whole file.

    Attributes
    ----------
    n_complete : int
        The samples of the file without missing values, on which the model was fitted.
    n_incomplete : int
        The samples of the file that were excluded for their missing values.
    n_sampled : int
        The size of the random sample in memory.
    """

    n_complete: int
    n_incomplete: int
    n_sampled: int

    def describe(self, sampled_outputs: str) -> str:
        """Return the sentence that attributes the model to the file and `sampled_outputs` to the sample."""
        noun = "complete rows" if self.n_incomplete else "rows"
        return (
            f"The model comes from all {self.n_complete:,} {noun}, "
            f"and the {sampled_outputs} from a random sample of {self.n_sampled:,}."
        )


def record_chunked_fit(source: DataSource) -> ChunkedFit | None:
    """Return the sample counts of a chunked `source`, and issue its notice. Return None in memory."""
    if not source.is_chunked:
        return None
    notify(f"{source.name} was read in chunks. For the scores of every row, use `discerna predict`.")
    return ChunkedFit(source.n_samples - source.n_incomplete, source.n_incomplete, len(source.data))
