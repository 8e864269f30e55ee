"""The axis and the downsampling of spectra and other long curves."""

import math
from typing import Any

import numpy as np

_AXIS_TITLES = {
    "cm-1": "Wavenumber (cm⁻¹)",
    "nm": "Wavelength (nm)",
    "µm": "Wavelength (µm)",
    "ppm": "Chemical shift (ppm)",
    "m/z": "m/z",
    "eV": "Energy (eV)",
    "keV": "Energy (keV)",
    "Hz": "Frequency (Hz)",
}


def make_spectral_axis(positions: np.ndarray, unit: str = "") -> dict[str, Any]:
    """Return an axis style that runs in the direction of `positions`, with the title of their `unit`."""
    title = _AXIS_TITLES.get(unit, f"Position ({unit})") if unit else "Variable"
    return {"title": title, **({"autorange": "reversed"} if positions[0] > positions[-1] else {})}


def downsample_curve(positions: np.ndarray, values: Any, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Reduce a long curve to the minimum and the maximum of each bin, so that no peak is lost."""
    values = np.asarray(values)
    n_points = len(positions)
    if n_points <= 2 * n_bins:
        return positions, values
    bin_size = math.ceil(n_points / n_bins)
    bins = np.nan_to_num(np.pad(values, (0, -n_points % bin_size), mode="edge")).reshape(-1, bin_size)
    starts = np.arange(len(bins)) * bin_size
    extremes = np.concatenate([starts + bins.argmin(axis=1), starts + bins.argmax(axis=1)])
    indices = np.unique(np.minimum(extremes, n_points - 1))
    return positions[indices], values[indices]
