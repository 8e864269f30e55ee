"""The names of an estimator's input features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

lazy from sklearn.utils.validation import check_is_fitted

from discerna.core.errors import DiscernaError

_assigned_names: ContextVar[tuple[Any, Sequence[str]]] = ContextVar("names", default=(None, ()))


@contextmanager
def assign_feature_names(estimator: Any, names: Sequence[str]) -> Iterator[None]:
    """Within the block, let the messages of `estimator` use `names`, although it is fitted on an array."""
    with _assigned_names.set((estimator, names)):
        yield


def get_feature_names(estimator: Any) -> Sequence[str] | None:
    """Return the names that are assigned to `estimator`, or else those of its training frame, if any."""
    owner, names = _assigned_names.get()
    return names if owner is estimator and names else getattr(estimator, "feature_names_in_", None)


def validate_input_features(estimator: Any, input_features: Any) -> list[str]:
    """Return the argument of `get_feature_names_out`, checked against `fit`, or its default."""
    check_is_fitted(estimator)
    fitted_names = getattr(estimator, "feature_names_in_", None)
    if input_features is None:
        default_names = (f"x{index}" for index in range(estimator.n_features_in_))
        return list(default_names if fitted_names is None else fitted_names)
    if fitted_names is not None and list(fitted_names) != list(input_features):
        raise DiscernaError("input_features is not equal to feature_names_in_.")
    if len(input_features) != estimator.n_features_in_:
        raise DiscernaError(
            f"input_features should have length equal to number of features ({estimator.n_features_in_}), "
            f"got {len(input_features)}."
        )
    return list(input_features)
