"""The datasets that the source `example:NAME` refers to."""

import numpy as np
lazy from sklearn import datasets
lazy from sklearn.utils import Bunch

from discerna.core.errors import DiscernaError
from discerna.io.cells import format_number
from discerna.io.table import RoleAssignment, Table

EXAMPLE_PREFIX = "example:"
EXAMPLES = {
    "iris": "150 irises of three species, with four measurements (Anderson and Fisher).",
    "wine": "178 wines of three cultivars, with 13 chemical measurements (Forina and others).",
    "breast_cancer": "569 tumours, benign or malignant, with 30 measurements (Wolberg and others).",
    "digits": "1,797 handwritten digits as 8 x 8 pixels (Alpaydin and Kaynak).",
    "diabetes": "442 patients with ten measurements, and a number to predict (Efron and others).",
    "simulated-spectra": "Simulated NIR spectra: three classes of 20 specimens, each measured twice.",
}
EXAMPLE_LABEL = RoleAssignment("label", "the example's classes")

_SPECIMENS_PER_CLASS = 20
_REPLICATE_SUFFIXES = "ab"


def load_example(name: str) -> Table:
    """Load or simulate the example `name`, in which letter case and "-" versus "_" are ignored."""
    name_by_key = {example.replace("_", "-"): example for example in EXAMPLES}
    example = name_by_key.get(name.lower().replace("_", "-"))
    match example:
        case None:
            raise DiscernaError(f"There is no such example. Choose from: {', '.join(EXAMPLES)}.")
        case "simulated-spectra":
            table = _simulate_spectra()
        case "diabetes":
            table = _load_diabetes()
        case _:
            table = _load_classification_data(example)
    table.layout.append(EXAMPLES[example])
    return table


def _convert_features(bunch: Bunch) -> Table:
    return Table(list(map(str, bunch.feature_names)), bunch.data.astype(float), declares_features=True)


def _load_classification_data(name: str) -> Table:
    bunch = getattr(datasets, f"load_{name}")()
    labels = bunch.target_names[bunch.target].astype(str)
    return _convert_features(bunch).append_columns({"class": labels}, {"class": EXAMPLE_LABEL})


def _load_diabetes() -> Table:
    bunch = datasets.load_diabetes(scaled=False)
    return _convert_features(bunch).append_columns(
        {"progression": [format_number(value) for value in bunch.target]},
        {"progression": RoleAssignment("target", "the example's response")},
    )


def _simulate_spectra() -> Table:
    """Simulate mixtures of Gaussian bands, with the scatter and baseline drift that preprocessing removes."""
    rng = np.random.default_rng(0)
    wavelengths = np.arange(1100, 2500, 4)
    band_centers = np.array([1210, 1450, 1730, 1940, 2100, 2180, 2310])
    band_widths = np.array([35, 55, 30, 50, 60, 35, 28])
    bands = np.exp(-0.5 * ((wavelengths - band_centers[:, None]) / band_widths[:, None]) ** 2)
    class_offsets = {
        "genuine": [0, 0, 0, 0, 0, 0, 0],
        "diluted": [0, 0.035, 0, 0.05, 0, -0.03, 0],
        "substitute": [0.025, 0, 0.035, 0, -0.03, 0, 0.035],
    }
    mean_heights = np.array([0.2, 0.45, 0.25, 0.7, 0.5, 0.3, 0.35])
    specimen_heights = mean_heights + np.repeat(list(class_offsets.values()), _SPECIMENS_PER_CLASS, axis=0)
    specimen_heights += rng.normal(0, 0.012, specimen_heights.shape)

    n_replicates = len(_REPLICATE_SUFFIXES)
    heights = np.repeat(specimen_heights, n_replicates, axis=0)
    scales, offsets, slopes = rng.normal([1, 0.3, 0.1], [0.1, 0.05, 0.04], (len(heights), 3)).T[..., None]
    X = scales * (heights @ bands) + offsets + slopes * np.linspace(0, 1, len(wavelengths))
    X += rng.normal(0, 0.002, X.shape)

    specimens = [f"S{index + 1:02}" for index in range(len(specimen_heights))]
    table = Table(list(map(str, wavelengths)), X.round(6), declares_features=True)
    return table.append_columns(
        {
            "sample": [specimen + suffix for specimen in specimens for suffix in _REPLICATE_SUFFIXES],
            "class": np.repeat(list(class_offsets), _SPECIMENS_PER_CLASS * n_replicates),
            "specimen": np.repeat(specimens, n_replicates),
        },
        {
            "sample": RoleAssignment("id", "the example's sample names"),
            "class": EXAMPLE_LABEL,
            "specimen": RoleAssignment("group", "the example's specimens"),
        },
    )
