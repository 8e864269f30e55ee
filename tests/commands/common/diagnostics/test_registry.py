from discerna.commands.common.diagnostics.registry import DIAGNOSTICS
from discerna.core.base import Predictor
from discerna.estimators.registry import get_method_classes


def test_registry_has_exactly_the_keys_that_methods_declare():
    declared = {method.metadata.diagnostics for method in get_method_classes(Predictor).values()}
    assert declared - {None} == set(DIAGNOSTICS)
