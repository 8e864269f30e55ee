"""The registry of commands, from which the library, the command line and the workbench derive theirs."""

import pkgutil
from dataclasses import dataclass, replace
from typing import Any

from discerna.core.errors import DiscernaError
from discerna.io.options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Command:
    """An analysis. Its code is named as "module:attribute", so that listing the commands imports none of it.

    Attributes
    ----------
    summary : one sentence for the help text.
    options : the options dataclass.
    run : the function `(data, options, context) -> Result`.
    report : the subclass of `CommandReport`.
    read_data : a function `(recipe) -> Dataset`, if the input is not always an ordinary table of samples.
    label_test_data : a function `(test, data) -> Dataset` that finds the test samples' classes.
    chunked : a function `(options) -> ChunkedRead`, if the command can read a large file in chunks.
    uses_categories : whether categorical columns are features by default.
    takes_model : whether the input is a saved model instead of samples. If so, `run` is a function
        `(model, recipe, test) -> Result`, which reads the files that its options name.
    describe_model : a function like that, which replaces `run` if the input turns out to be a model.
    is_regression : whether `y` is a numeric response.
    is_inspection : whether the command only describes its input. If so, it lists data problems itself, and
        the command line writes a results directory only on request.
    """

    summary: str
    options: str
    run: str
    report: str
    read_data: str | None = None
    label_test_data: str | None = None
    chunked: str | None = None
    uses_categories: bool = False
    takes_model: bool = False
    describe_model: str | None = None
    is_regression: bool = False
    is_inspection: bool = False

    def resolve_read_options(self, options: ReadOptions) -> ReadOptions:
        """Return `options` with this command's default for `categories`."""
        return (
            options if self.uses_categories or options.categories else replace(options, categories="ignore")
        )


COMMANDS = {
    "inspect": Command(
        summary="Show how a file was read and list its data problems, or describe a saved model.",
        options="inspect.options:InspectOptions",
        run="inspect.run:run_inspect",
        report="inspect.report:InspectReport",
        describe_model="inspect.model:describe_model",
        is_inspection=True,
        uses_categories=True,
    ),
    "compare": Command(
        summary="Find the method that tells the classes apart, estimate its accuracy, and save it.",
        options="compare.options:CompareOptions",
        run="compare.run:run_compare",
        report="compare.report:CompareReport",
        chunked="compare.run:plan_chunked_read",
        uses_categories=True,
    ),
    "fit": Command(
        summary="Tune one method and show its diagnostics.",
        options="fit.options:FitOptions",
        run="fit.run:run_fit",
        report="compare.report:CompareReport",
        chunked="fit.run:plan_chunked_read",
        uses_categories=True,
    ),
    "discriminant": Command(
        summary="Run a full discriminant analysis: tests, functions, screening and selection.",
        options="discriminant.options:DiscriminantOptions",
        run="discriminant.run:run_discriminant",
        report="discriminant.report:DiscriminantReport",
        chunked="discriminant.checks:plan_chunked_read",
    ),
    "biomarkers": Command(
        summary="Find the variables that differ between the classes, their stability, and a small panel.",
        options="biomarkers.options:BiomarkersOptions",
        run="biomarkers.run:run_biomarkers",
        report="biomarkers.report:BiomarkersReport",
    ),
    "authenticate": Command(
        summary="Build class models, such as DD-SIMCA, that tell whether a sample is genuine.",
        options="authenticate.options:AuthenticateOptions",
        run="authenticate.run:run_authenticate",
        report="authenticate.report:AuthenticateReport",
        read_data="authenticate.reading:read_training_data",
        label_test_data="authenticate.reading:label_test_data",
    ),
    "pca": Command(
        summary="Explore the structure with principal components.",
        options="pca.options:PCAOptions",
        run="pca.run:run_pca",
        report="pca.report:PCAReport",
        chunked="pca.run:plan_chunked_read",
    ),
    "factor": Command(
        summary="Run a maximum-likelihood factor analysis.",
        options="factor.options:FactorOptions",
        run="factor.run:run_factor",
        report="factor.report:FactorReport",
        read_data="factor.matrix_input:read_samples_or_matrix",
        chunked="factor.run:plan_chunked_read",
    ),
    "cluster": Command(
        summary="Find groups of samples.",
        options="cluster.options:ClusterOptions",
        run="cluster.run:run_cluster",
        report="cluster.report:ClusterReport",
    ),
    "regress": Command(
        summary="Predict a number: compare PLS and other regressions, and save the best.",
        options="regress.options:RegressOptions",
        run="regress.run:run_regress",
        report="regress.report:RegressReport",
        read_data="regress.run:read_regression_data",
        is_regression=True,
        uses_categories=True,
    ),
    "transfer": Command(
        summary="Move a saved model to another instrument, from standards measured on both.",
        options="transfer.options:TransferOptions",
        run="transfer.run:run_transfer",
        report="transfer.report:TransferReport",
        takes_model=True,
    ),
}


def get_command(name: str) -> Command:
    """Return the registry entry of the command `name`."""
    if name not in COMMANDS:
        raise DiscernaError(f"There is no command {name!r}. Choose from: {', '.join(COMMANDS)}.")
    return COMMANDS[name]


def get_options_class(name: str) -> Any:
    """Return the options dataclass of the command `name`."""
    return load_reference(get_command(name).options)


def load_reference(reference: str) -> Any:
    """Import and return the object that a `Command` names, relative to this package."""
    return pkgutil.resolve_name(f"{__package__}.{reference}")
