"""The figures of each stage of the study: its biplots, and each method's learning curves and regions."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from discerna.commands.common.diagnostics.pipeline_regions import plot_pipeline_regions
from discerna.commands.common.diagnostics.registry import make_diagnostics_report
from discerna.commands.compare.study import StudyRecord
from discerna.core.formatting import format_count
from discerna.figures.components import plot_biplots
from discerna.reporting.sections import Item, Section


def build_stage_sections(records: Sequence[StudyRecord]) -> Iterator[Section]:
    """Yield a collapsed section for each feature space that has figures."""
    for number, (space_title, group) in enumerate(groupby(records, attrgetter("space_title")), start=1):
        stage_records = list(group)
        items = [
            *_plot_stage_biplots(stage_records),
            *(*_build_method_items(record) for record in stage_records),
        ]
        if items:
            yield Section(f"Stage {number}: {space_title}", items, collapsed=True)


def _plot_stage_biplots(records: Sequence[StudyRecord]) -> Iterator[Item]:
    for record in records:
        if (biplot := record.biplot) is not None:
            scores = biplot.scores
            yield f"The training samples and the loadings. Preprocessing: {record.preprocessing}."
            yield from plot_biplots(
                biplot.loadings, scores.values, biplot.feature_names, scores.samples, biplot.component_names
            )


def _build_method_items(record: StudyRecord) -> list[Item]:
    report = make_diagnostics_report(record.diagnostics)
    figures = [
        item for section in report.build_sections() for item in section.items if isinstance(item, dict)
    ]
    if record.pipeline_regions is not None:
        figures.append(plot_pipeline_regions(record.pipeline_regions))
    if not figures:
        return []
    return [f"{record.method_title}, on {format_count(record.n_features, 'input')}:", *figures]
