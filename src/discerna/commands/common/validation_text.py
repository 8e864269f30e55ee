"""How a cross-validation is described in a methods paragraph."""

from discerna.core.dataset import DatasetInfo
from discerna.model_selection.nested import MAX_BLOCKS, MERGED_BLOCKS


def describe_grouped_folds(data: DatasetInfo) -> list[str]:
    """Return the sentence on the replicates in the folds, or no sentence if `data` has no groups."""
    return [] if data.groups is None else ["All samples of a specimen were assigned to the same fold."]


def describe_nested_validation(
    n_folds: int, holds_out_pairs: bool, repeated_steps: str, merges_folds: bool = False
) -> str:
    """Return the sentences on the outer loop, and on the inner loop that repeats `repeated_steps`."""
    n_outer_folds = min(n_folds, MERGED_BLOCKS if merges_folds else MAX_BLOCKS)
    inner_loop = f"by {n_outer_folds - 1}-fold cross-validation on the other outer folds"
    approximation = ""
    if not holds_out_pairs:
        inner_loop = "on the existing out-of-fold predictions of the other folds"
        approximation = (
            " This approximates a full inner loop, because the fits behind those predictions included the "
            "outer fold."
        )
    outer_folds, prediction = f"{n_outer_folds} outer folds", "predicted the outer fold"
    if n_outer_folds < n_folds:
        outer_folds += f", formed by merging the {n_folds} folds of the search"
        prediction = "was cross-validated on the original folds within the outer fold"
    return (
        f"Performance was estimated by nested cross-validation with {outer_folds}. For each outer fold, the "
        f"inner loop repeated {repeated_steps} {inner_loop}, and the resulting model "
        f"{prediction}.{approximation}"
    )
