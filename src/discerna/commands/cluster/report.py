"""The report of `discerna cluster`."""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from discerna.commands.cluster import figures, summary
from discerna.commands.cluster.dendrogram import plot_dendrogram
from discerna.commands.cluster.figures import format_cluster_names
from discerna.commands.cluster.result import ClassContingency, ClusterResult
from discerna.commands.cluster.silhouette import MAX_SILHOUETTE_SAMPLES
from discerna.commands.common.tables import build_sample_table, build_variable_table
from discerna.commands.report import CommandReport
from discerna.core.csv_writer import write_csv
from discerna.reporting.sections import Item, Section

_LABELS_FILE = "sample-clusters.csv"
_MAX_WORKBOOK_SAMPLES = 10_000
"""With more samples, their clusters are listed only in the CSV file, which is much faster to write."""
_MAX_DISTINCTIVE_FEATURES = 3


class ClusterReport(CommandReport[ClusterResult]):
    """The clusters, their profiles, the choice of their number, and their agreement with the classes."""

    def build_summary(self) -> list[str]:
        return summary.build_summary(self.result)

    def build_methods(self) -> str:
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        if self.result.count_scores:
            tables["Number of clusters"] = self._build_count_table()
        tables["Clusters"] = self._build_cluster_table()
        tables |= self._build_center_tables()
        if self.result.contingency is not None:
            tables["Classes and clusters"] = _build_contingency_table(self.result.contingency)
        return tables | self._build_sample_tables()

    def build_files(self) -> dict[str, str]:
        stream = io.StringIO()
        write_csv(self._label_table, stream, digits=6)
        return {_LABELS_FILE: stream.getvalue()}

    def build_sections(self) -> Iterator[Section]:
        result = self.result
        items: list[Item] = [
            f"Each sample's cluster is in {_LABELS_FILE}.",
            *figures.plot_projections(result),
        ]
        if result.linkage_matrix is not None:
            items.append(plot_dendrogram(result.linkage_matrix, result.labels, result.data))
        yield Section("Clusters", items)
        if result.cluster["clusters"]:
            yield Section("Cluster profiles", [self._build_cluster_table(), figures.plot_profiles(result)])
        if result.k_distances is None:
            yield self._build_count_section()
        else:
            yield self._build_eps_section(result.k_distances)
        if result.contingency is not None:
            text = "The classes were not used for the clustering."
            yield Section("Known classes", [text, _build_contingency_table(result.contingency)])
        for title, table in (self._build_center_tables() | self._build_sample_tables()).items():
            yield Section(title, [table], collapsed=True)

    def _build_count_section(self) -> Section:
        sentences = [
            "The silhouette is high where samples are much nearer to their own cluster than to the next.",
            "The within-cluster scatter tends to decrease anyway, so only an elbow is informative.",
        ]
        if self.result.cluster["method"] == "fuzzy":
            sentences.append("Both are those of k-means.")
        if len(self.result.data) > MAX_SILHOUETTE_SAMPLES:
            sentences.append(f"They are computed on {MAX_SILHOUETTE_SAMPLES:,} random samples.")
        return Section("Number of clusters", [" ".join(sentences), *figures.plot_count_scores(self.result)])

    def _build_eps_section(self, k_distances: np.ndarray) -> Section:
        statistics = self.result.cluster
        text = (
            "Samples below the dashed line are core samples. A good eps lies just past the knee, where the "
            "curve turns from dense regions to outliers. A smaller eps gives more clusters and more noise."
        )
        figure = figures.plot_k_distances(k_distances, statistics["eps"], statistics["min_points"])
        return Section("Selection of eps", [text, figure])

    def _build_count_table(self) -> pd.DataFrame:
        rows = [
            (score.n_clusters, score.silhouette, 100 * score.within_scatter_ratio)
            for score in self.result.count_scores
        ]
        return pd.DataFrame(rows, columns=["Clusters", "Silhouette", "Within-cluster scatter, %"])

    def _build_cluster_table(self) -> pd.DataFrame:
        data, profiles = self.result.data, self.result.profiles
        sizes = self.result.cluster["sizes"][profiles.labels - 1]
        return pd.DataFrame(
            {
                "Cluster": profiles.labels,
                "Samples": sizes,
                "Proportion, %": 100 * sizes / len(data),
                "Largest mean z-scores": [
                    _format_distinctive_features(means, data.features)
                    for means in profiles.standardized_means
                ],
            }
        )

    def _build_center_tables(self) -> dict[str, pd.DataFrame]:
        result, statistics = self.result, self.result.cluster
        profile_names = format_cluster_names(result.profiles.labels)
        tables = {"Means": build_variable_table(result.data.features, statistics["means"].T, profile_names)}
        cluster_names = format_cluster_names(range(1, statistics["clusters"] + 1))
        centers_by_title = {
            "Initial centres": statistics.get("starting_centres"),
            "Centres": statistics.get("centres"),
        }
        for title, centers in centers_by_title.items():
            if centers is not None:
                tables[title] = build_variable_table(result.feature_names, centers.T, cluster_names)
        return tables

    def _build_sample_tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        if len(self.result.data) <= _MAX_WORKBOOK_SAMPLES:
            tables["Samples"] = self._label_table
        predictions = self.result.test_predictions
        if predictions is not None:
            columns = {name.capitalize(): values for name, values in predictions.columns.items()}
            tables["Test samples"] = build_sample_table(predictions.data, columns)
        return tables

    @cached_property
    def _label_table(self) -> pd.DataFrame:
        result = self.result
        columns = {"Cluster": result.labels}
        if result.max_memberships is not None:
            columns["Membership"] = result.max_memberships
        if result.memberships is not None:
            columns |= {f"In cluster {label}": values for label, values in enumerate(result.memberships.T, 1)}
        return build_sample_table(result.data, columns)


def _build_contingency_table(contingency: ClassContingency) -> pd.DataFrame:
    table = pd.DataFrame(contingency.counts, columns=format_cluster_names(contingency.cluster_labels))
    table.insert(0, "Class", contingency.classes)
    return table


def _format_distinctive_features(standardized_means: np.ndarray, feature_names: Sequence[str]) -> str:
    """List the features in which a cluster's mean is farthest from the overall mean."""
    means = np.nan_to_num(standardized_means)
    indices = np.argsort(-np.abs(means), kind="stable")[:_MAX_DISTINCTIVE_FEATURES]
    return ", ".join(f"{feature_names[index]} {means[index]:+.1f}" for index in indices)
