"""The registry of methods, as "module:class". Each class declares the rest in its `metadata`."""

import pkgutil
from typing import Any

from discerna.core.errors import DiscernaError
lazy from discerna.core.base import Classifier, Estimator, Regressor

# Distinguishes a regressor from the classifier of the same name. Users omit it.
_REGRESSOR_SUFFIX = "-regression"

METHODS = {
    "lda": "discriminant.lda:LDA",
    "qda": "discriminant.quadratic:QDA",
    "rda": "discriminant.quadratic:RDA",
    "prototype": "discriminant.prototype:NearestPrototype",
    "canonical": "discriminant.canonical:CanonicalAnalysis",
    "sequential": "discriminant.sequential:SequentialDiscriminant",
    "plsda": "pls.plsda:PLSDA",
    "oplsda": "pls.oplsda:OPLSDA",
    "kernel": "kernel.kernel_discriminant:KernelDiscriminant",
    "knn": "neighbors.knn:KNN",
    "parzen": "neighbors.parzen:Parzen",
    "potential": "neighbors.potential:PotentialFunctions",
    "anfis": "fuzzy.anfis:ANFISClassifier",
    "perceptron": "neural.perceptron:Perceptron",
    "kohonen": "neural.kohonen:Kohonen",
    "svm": "kernel.svm:SVM",
    "tree": "tree.decision_tree:DecisionTree",
    "mlp": "neural.mlp:MLP",
    "logistic": "linear.logistic:PenalizedLogistic",
    "forest": "ensemble.forest:RandomForest",
    "boosting": "ensemble.boosting:GradientBoosting",
    "rfm": "kernel.feature_machine:RecursiveFeatureMachine",
    "convolutions": "linear.convolutions:RandomConvolutions",
    "simca": "class_models.simca:SIMCA",
    "pls": "pls.regression:PLSRegression",
    "ridge": "linear.ridge:Ridge",
    "kernel-regression": "kernel.regression:KernelRidge",
    "forest-regression": "ensemble.forest_regression:RandomForestRegressor",
    "nadaraya-watson": "neighbors.nadaraya_watson:NadarayaWatson",
    "anfis-regression": "fuzzy.anfis:ANFISRegressor",
    "pca": "decomposition.pca:PCA",
    "factor": "decomposition.factor_analysis:FactorAnalysis",
    "kmeans": "cluster.kmeans:KMeans",
    "fuzzy": "cluster.fuzzy_cmeans:FuzzyCMeans",
    "dbscan": "cluster.dbscan:DBSCAN",
    "agglomerative": "cluster.agglomerative:Agglomerative",
}


def get_method_class(name: str) -> Any:
    """Import and return the estimator class that is registered as `name`."""
    return pkgutil.resolve_name(f"{__package__}.{METHODS[name]}")


def get_method_classes(base: type[Estimator] | None = None) -> dict[str, Any]:
    """Return the registered classes by name: all of them, or the subclasses of `base`."""
    classes = {name: get_method_class(name) for name in METHODS}
    return {name: cls for name, cls in classes.items() if base is None or issubclass(cls, base)}


def normalize_classifier_name(name: str) -> str:
    """Return a classifier's registered name, ignoring letter case, hyphens and underscores."""
    key = name.strip().lower().replace("-", "").replace("_", "")
    if key not in METHODS or not issubclass(get_method_class(key), Classifier):
        choices = ", ".join(get_method_classes(Classifier))
        raise DiscernaError(f"There is no method {name!r}. Choose from: {choices}.")
    return key


def make_classifier(name: str) -> Classifier:
    """Return a new classifier with the defaults that the commands use."""
    cls = get_method_class(normalize_classifier_name(name))
    return cls(**cls.metadata.command_defaults)


def get_regressor_classes() -> dict[str, Any]:
    """Return the registered regressors by the names that users give."""
    return {name.removesuffix(_REGRESSOR_SUFFIX): cls for name, cls in get_method_classes(Regressor).items()}


def make_regressor(name: str) -> Regressor:
    """Return a new regressor with the defaults that the commands use."""
    for key in (name + _REGRESSOR_SUFFIX, name):
        if key in METHODS and issubclass(cls := get_method_class(key), Regressor):
            return cls(**cls.metadata.command_defaults)
    raise DiscernaError(
        f"There is no regression method {name!r}. Choose from: {', '.join(get_regressor_classes())}."
    )
