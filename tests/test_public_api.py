"""The public functions are ordinary typed functions, and the public names have complete docstrings."""

import dataclasses
import inspect
import pickle
from annotationlib import Format

import pytest
from numpydoc.validate import validate

import discerna
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.io.options import ReadKeywords, ReadOptions

# An extended summary and See Also are optional, and the summary follows the opening quotes.
IGNORED_CHECKS = {"ES01", "SA01", "GL01"}
PUBLIC_OBJECTS = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (discerna, discerna.preprocessing)
    for name in module.__all__
    if name != "preprocessing"
}
ESTIMATORS = [name for name, value in PUBLIC_OBJECTS.items() if hasattr(value, "get_params")]


def list_errors(name, ignored_checks):
    return [f"{name}: {code} {text}" for code, text in validate(name)["errors"] if code not in ignored_checks]


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_passes_numpydoc_validation(name):
    assert list_errors(name, IGNORED_CHECKS) == []


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator_documents_its_attributes_references_and_methods(name):
    cls = PUBLIC_OBJECTS[name]
    assert "\nAttributes\n---" in cls.__doc__ and "\nReferences\n---" in cls.__doc__
    methods = ("fit", "predict", "predict_proba", "decision_function", "transform", "class_scores")
    defined_methods = [
        method
        for method in methods
        if getattr(getattr(cls, method, None), "__module__", "").startswith("discerna")
    ]
    assert [*list_errors(f"{name}.{method}", IGNORED_CHECKS | {"EX01"}) for method in defined_methods] == []


def get_keyword_defaults(function):
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    assert all(parameter.annotation is not parameter.empty for parameter in parameters)
    return {parameter.name: parameter.default for parameter in parameters}


@pytest.mark.parametrize("name", [*COMMANDS, "read"])
def test_function_has_each_option_as_a_typed_keyword_with_its_default(name):
    function = getattr(discerna, name)
    assert pickle.loads(pickle.dumps(function)) is function
    options_class = ReadOptions if name == "read" else get_options_class(name)
    expected = {field.name: field.default for field in dataclasses.fields(options_class)}
    assert expected.items() <= get_keyword_defaults(function).items()


def test_read_keywords_are_the_read_options():
    assert ReadKeywords.__optional_keys__ == {field.name for field in dataclasses.fields(ReadOptions)}


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(discerna.DiscernaError, match="Did you mean one of: components"):
        discerna.pca("example:iris", componets=2)


def test_a_result_can_be_pickled():
    result = discerna.fit("example:iris", preprocess="none", folds=3)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
