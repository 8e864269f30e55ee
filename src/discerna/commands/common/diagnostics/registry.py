"""The registry of diagnostics, keyed by `EstimatorMetadata.diagnostics`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from discerna.commands.common.diagnostics import (
    anfis,
    gaussian,
    kohonen,
    neighbors,
    oplsda,
    perceptron,
    plsda,
    sequential,
)
from discerna.commands.common.diagnostics.anfis_report import ANFISReport
from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics, DiagnosticsReport
from discerna.commands.common.diagnostics.gaussian_report import GaussianReport
from discerna.commands.common.diagnostics.kohonen_report import KohonenReport
from discerna.commands.common.diagnostics.neighbors_report import NeighborReport
from discerna.commands.common.diagnostics.oplsda_report import OPLSDAReport
from discerna.commands.common.diagnostics.perceptron_report import PerceptronReport
from discerna.commands.common.diagnostics.plsda_report import PLSDAReport


@dataclass(frozen=True)
class DiagnosticsEntry[D: Diagnostics]:
    """A type of diagnostics, with the function that computes it and the class that renders it."""

    diagnostics_class: type[D]
    compute: Callable[[BestPipeline], D | None]
    report_class: type[DiagnosticsReport[D]]


DIAGNOSTICS: dict[str, DiagnosticsEntry[Any]] = {
    "anfis": DiagnosticsEntry(anfis.ANFISDiagnostics, anfis.diagnose_anfis, ANFISReport),
    "gaussian": DiagnosticsEntry(gaussian.GaussianDiagnostics, gaussian.diagnose_gaussian, GaussianReport),
    "kohonen": DiagnosticsEntry(kohonen.KohonenDiagnostics, kohonen.diagnose_kohonen, KohonenReport),
    "neighbors": DiagnosticsEntry(
        neighbors.NeighborDiagnostics, neighbors.diagnose_neighbors, NeighborReport
    ),
    "oplsda": DiagnosticsEntry(oplsda.OPLSDADiagnostics, oplsda.diagnose_oplsda, OPLSDAReport),
    "perceptron": DiagnosticsEntry(
        perceptron.PerceptronDiagnostics, perceptron.diagnose_perceptron, PerceptronReport
    ),
    "plsda": DiagnosticsEntry(plsda.PLSDADiagnostics, plsda.diagnose_plsda, PLSDAReport),
    "sequential": DiagnosticsEntry(
        sequential.SequentialDiagnostics, sequential.diagnose_sequential, sequential.SequentialReport
    ),
}


def compute_diagnostics(best: BestPipeline) -> Diagnostics | None:
    """Compute the diagnostics of the method of `best`, or return None if it has none."""
    key = best.pipeline.method.metadata.diagnostics
    return None if key is None else DIAGNOSTICS[key].compute(best)


def make_diagnostics_report(diagnostics: Diagnostics | None) -> DiagnosticsReport[Any]:
    """Return the renderer of `diagnostics`. For None, it renders nothing."""
    if diagnostics is None:
        return DiagnosticsReport(None)
    report_classes = {entry.diagnostics_class: entry.report_class for entry in DIAGNOSTICS.values()}
    return report_classes[type(diagnostics)](diagnostics)
