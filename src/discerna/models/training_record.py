"""What a model records of its training, for whoever receives it. It names no sample and no file."""

from dataclasses import dataclass
from typing import Literal

from discerna.core.storable import storable
lazy from discerna.io.grouping_rule import GroupingRule

type Scheme = Literal["cross-validation", "specimens", "batches", "test"]

SCHEME_TITLES: dict[Scheme, str] = {
    "cross-validation": "Cross-validation",
    "specimens": "Cross-validation of specimens, replicates combined",
    "batches": "Leave-one-batch-out validation",
    "test": "Test set",
}


@storable("training_metric")
@dataclass(frozen=True)
class Metric:
    """A figure of merit with its 95% confidence interval, which is NaN if there is none.

    Attributes
    ----------
    name : str
        The name in a sentence, such as "balanced accuracy".
    value, low, high : float
        A proportion or, if `is_error`, an error in the unit of the response.
    scheme : {"cross-validation", "specimens", "batches", "test"}
        The samples that it was measured on.
    """

    name: str
    value: float
    low: float = float("nan")
    high: float = float("nan")
    scheme: Scheme = "cross-validation"
    is_error: bool = False

    def format_value(self) -> str:
        """Return the value with its interval, such as "97.0% (95% interval 91.5% to 99.4%)"."""
        spec = ".3g" if self.is_error else ".1%"
        interval = f" (95% interval {self.low:{spec}} to {self.high:{spec}})" if self.low <= self.high else ""
        return f"{self.value:{spec}}{interval}"


@storable("training_record")
@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """The size of the training set, and the performance that validation found.

    Attributes
    ----------
    command, version : str
        The analysis that made the model, and the version of discerna.
    sha256 : str
        The hash of the training file, or "" for arrays.
    n_samples : int
        The number of training samples.
    n_specimens : int or None
        The number of independent specimens, if some samples were replicates.
    class_counts : dict of str to int
        The number of samples of each class or cluster of the model.
    metrics : tuple of Metric
        The expected performance.
    grouping : GroupingRule or None
        How the replicates of a specimen are found among new samples.
    """

    command: str
    version: str
    sha256: str = ""
    n_samples: int
    n_specimens: int | None = None
    class_counts: dict[str, int]
    metrics: tuple[Metric, ...] = ()
    grouping: GroupingRule | None = None


def describe_metrics(metrics: list[Metric]) -> str:
    """Return a clause such as "the sensitivity is 95.0% and the specificity is 80.0%"."""
    return " and ".join(f"the {metric.name} is {metric.format_value()}" for metric in metrics)
