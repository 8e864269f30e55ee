"""The imports that the command line postpones."""

import pytest

from discerna.cli.interpreter import is_lazy_import


@pytest.mark.parametrize(
    ("importer", "imported", "expected"),
    [
        ("sklearn.preprocessing._data", "scipy.stats", True),
        ("sklearn.pipeline", "sklearn.preprocessing", True),
        ("sklearn.tree._classes", "sklearn.tree._criterion", False),
        ("scipy", "scipy", False),  # `from . import _distributor_init` loads shared libraries
        ("discerna.io.read", "pandas", True),
        ("discerna.io.formats.delimited_compiled", "numpy", False),
        ("discerna.workbench.pages.sections", "discerna.workbench.widgets.items", False),
        ("dataclasses", "inspect", True),
        ("pyarrow.compute", "pyarrow._compute", False),
        (None, "jinja2.runtime", False),
    ],
)
def test_lazy_import_filter(importer, imported, expected):
    assert is_lazy_import(importer, imported, None) is expected
