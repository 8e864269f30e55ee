"""Method-specific diagnostics of a fitted pipeline.

Each method has a module that computes a storable `Diagnostics`, a `DiagnosticsReport` that renders it, and
an entry in `registry.py` under the key that its `EstimatorMetadata.diagnostics` names.
"""
