"""Sections, and the HTML and workbook writers. This package knows no command."""
