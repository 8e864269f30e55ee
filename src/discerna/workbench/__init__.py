"""The workbench: every analysis in the browser. It calls the library and displays the results."""
