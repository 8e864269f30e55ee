"""Sentences that are both emitted as notices and repeated in the report of `discriminant`."""

from discerna.commands.discriminant.result import Sampling
from discerna.commands.discriminant.scatter import Singularity
from discerna.core.dataset import DatasetInfo


def describe_averaging(n_specimens: int) -> str:
    """Return the sentence that says that replicates were averaged."""
    return f"The significance tests used the means of the {n_specimens:,} specimens."


def describe_singularity(singularity: Singularity) -> str:
    """Return the sentence that says why there are no multivariate tests."""
    return f"The tests of the functions and of redundancy cannot be computed: {singularity.describe()}."


def describe_sampling(data: DatasetInfo, sampling: Sampling) -> str:
    """Return the sentences that say which results come from the sample `data` of a chunked source."""
    results = ["the accuracy, which allows for the missing values"] if sampling.includes_accuracy else []
    from_file = " and its functions" if sampling.includes_accuracy else ", its functions and its accuracy"
    if sampling.includes_tests:
        results += ["the significance tests", "the covariance and correlation matrices"]
    if sampling.includes_means:
        results.append("the class means and ANOVA")
    results += ["the plots", "the lists of samples", "the selection of variables"]
    return (
        f"The classifier{from_file} come from all {data.describe()['samples']:,} "
        f"labelled rows. A random sample of {len(data):,} gave {', '.join(results)} and the limits of "
        "typicality."
    )
