"""Sequential discrimination: one class against the rest, then recursively within the rest."""

from collections.abc import Hashable, Iterable

import numpy as np
from scipy.special import log_expit

from discerna.core.base import AFFINE_INVARIANCES, Classifier, Cost, EstimatorMetadata, Parameter
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify
from discerna.core.metadata import ProblemSize, RetainedData
from discerna.core.storable import storable
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.quadratic import QDA


@storable("estimator.sequential", fitted=("classes_", "order_", "steps_"))
class SequentialDiscriminant(Classifier):
    """A sequence of binary discriminants, each of which separates one class from all later ones.

    Each step merges the later classes and uses equal priors. A sample is assigned to the first class that
    its step predicts. The score of a class is the log of the smallest probability among the binary
    decisions that lead to it.

    Parameters
    ----------
    order : array-like of shape (n_classes,), default=None
        Class labels, in the order in which they are separated. If None, each step takes the class whose
        mean is farthest from the centroid of the remaining class means, in Mahalanobis distance.
    rule : {"lda", "qda"}, default="lda"
        The binary classifier of each step.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    order_ : ndarray of shape (n_classes,)
        Indices into `classes_`, in the order of separation.
    steps_ : list of LDA or QDA
        The fitted classifier of each step. Its class 1 is the separated class.

    References
    ----------
    Frank, E. and Kramer, S. (2004). Ensembles of nested dichotomies for multi-class problems. Proceedings of
    ICML 2004.

    Examples
    --------
    >>> from discerna import SequentialDiscriminant
    >>> X, y = [[0], [1], [10], [11], [14], [15]], list("aabbcc")
    >>> SequentialDiscriminant(order=list("abc")).fit(X, y).predict([[2], [12]]).tolist()
    ['a', 'b']
    """

    metadata = EstimatorMetadata(
        "Sequential discrimination",
        parameters=(Parameter("rule", "Binary classifier of each step.", choices=("lda", "qda")),),
        invariances=AFFINE_INVARIANCES,
        flexibility=3,
        diagnostics="sequential",
        cost=Cost(seconds=0.025, overhead=0.014, samples=0.5, features=0.8, classes=0.8),
    )

    def __init__(self, order: Iterable[Hashable] | None = None, rule: str = "lda") -> None:
        self.order = order
        self.rule = rule

    def find_retained_data(self, size: ProblemSize) -> RetainedData | None:
        return QDA().find_retained_data(size) if self.rule == "qda" else None

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray) -> None:
        if self.order is None:
            self.order_ = _order_outermost_first(X, y_encoded)
        else:
            self.order_ = self._encode_order(self.order)
        sample_steps = np.argsort(self.order_)[y_encoded]
        step_class = LDA if self.rule == "lda" else QDA
        self.steps_: list[LDA | QDA] = []
        with collect_notices():  # they would name the binary labels
            for step in range(len(self.order_) - 1):
                is_remaining = sample_steps >= step
                y_binary = (sample_steps[is_remaining] == step).astype(int)
                self.steps_.append(step_class(priors="equal").fit(X[is_remaining], y_binary))
        shrunk_classes = [index for index, model in zip(self.order_, self.steps_) if model.shrinkage_]
        if shrunk_classes:
            notify(
                f"The covariance at the step of class {self.get_class_name(shrunk_classes[0])} is poorly "
                "determined, so it was shrunk."
            )

    def _encode_order(self, order: Iterable[Hashable]) -> np.ndarray:
        # The commands fit on class indices, whereas their users give the class names.
        has_names = self._class_names is not None
        labels = map(self.get_class_name, range(len(self.classes_))) if has_names else self.classes_.tolist()
        index_by_label = {label: index for index, label in enumerate(labels)}
        class_indices = [index_by_label.get(str(label) if has_names else label, -1) for label in order]
        if sorted(class_indices) != list(range(len(self.classes_))):
            raise DiscernaError(
                f"order must name each of the classes {list(index_by_label)} once, got {order!r}."
            )
        return np.array(class_indices)

    def _compute_log_odds(self, X: np.ndarray) -> np.ndarray:
        """Compute the log odds (n_samples, n_classes - 1) of each step's class against the later ones."""
        return np.hstack([np.diff(step._compute_scores(X)) for step in self.steps_])

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return self._combine_log_odds(self._compute_log_odds(X))

    def _combine_log_odds(self, log_odds: np.ndarray) -> np.ndarray:
        """Convert the `log_odds` of the steps to class scores (n_samples, n_classes)."""
        # The first class follows no earlier step, and the last class has no step.
        infinite = np.full((len(log_odds), 1), np.inf)
        earlier_log_odds = np.minimum.accumulate(np.hstack([infinite, -log_odds]), axis=1)
        min_log_odds = np.minimum(earlier_log_odds, np.hstack([log_odds, infinite]))
        return log_expit(min_log_odds)[:, np.argsort(self.order_)]


def _order_outermost_first(X: np.ndarray, y_encoded: np.ndarray) -> np.ndarray:
    """Order the classes by repeatedly taking the one farthest from the centroid of the remaining means.

    Its mean is a vertex of the convex hull of those means, so a hyperplane separates it from the others.
    """
    with collect_notices():
        model = LDA().fit(X, y_encoded)
    mean_products = (model.means_ - model.center_) @ model.coef_.T
    remaining = list(range(len(mean_products)))
    order = []
    while len(remaining) > 2:
        products = mean_products[np.ix_(remaining, remaining)]
        squared_distances = np.diag(products) - 2 * products.mean(axis=1)  # up to a constant
        order.append(remaining.pop(int(squared_distances.argmax())))
    return np.array(order + remaining)
