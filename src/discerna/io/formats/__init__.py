"""The readers of the file formats. Each has an entry in `discerna.io.registry.FORMATS`."""
