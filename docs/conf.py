"""The Sphinx configuration. `sphinx-build -W docs site` builds the manual, and fails on a broken link."""

import sys
from pathlib import Path

import discerna

sys.path.insert(0, str(Path(__file__).parent / "_sphinx"))

project = "discerna"
release = discerna.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generated_sections"]

myst_heading_anchors = 3
highlight_language = "text"
smartquotes = False  # it would turn the two hyphens of a flag into a dash

default_role = "literal"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"discerna {release}"
html_copy_source = False
html_show_copyright = False
html_use_index = False
html_static_path = ["_sphinx/static"]
html_css_files = ["manual.css"]
html_show_search_summary = False  # the excerpts are fetched, which browsers forbid for local files
