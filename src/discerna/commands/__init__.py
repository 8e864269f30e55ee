"""The analyses that the library, the command line and the workbench run."""
