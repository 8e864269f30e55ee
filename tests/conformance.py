"""The estimator classes that the registry-driven tests cover, by name."""

from discerna import preprocessing
from discerna.estimators.registry import get_method_classes

METHODS = get_method_classes()
STEPS = {name: getattr(preprocessing, name) for name in preprocessing.__all__}
