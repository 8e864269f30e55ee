"""Authenticating spectra, from files to verdicts.

    python examples/authenticate_spectra.py [DIRECTORY]

A lab has near-infrared spectra of a genuine spice, and nothing else to train on. It must test a delivery.
The spectra are simulated: a few bands, scatter and noise.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import discerna

directory = Path(sys.argv[1] if sys.argv[1:] else "spice")
directory.mkdir(exist_ok=True)
rng = np.random.default_rng(1)


def simulate_spectra(names, wavelengths, filler=0.0):
    """Return a spectrum for each name. The filler has an additional band at 1580 nm."""
    bands = np.exp(-(((wavelengths - np.array([[1200], [1450], [1730], [1930], [2300], [1580]])) / 45) ** 2))
    amounts = np.array([0.4, 0.8, 0.5, 1.0, 0.7, 0.0]) * rng.normal(1, 0.04, (len(names), 6))
    amounts[:, 5] = filler
    offsets = rng.normal(0.3, 0.05, (len(names), 1))
    gains = rng.normal(1, 0.08, (len(names), 1))
    scattered = (amounts @ bands + offsets) * gains
    values = scattered + rng.normal(0, 0.002, scattered.shape)
    return pd.DataFrame(values, pd.Index(names, name="sample"), wavelengths)


# 1. The files. One reference sample is not what its label says, and the delivery is on another axis.
reference = simulate_spectra([f"ref{i}" for i in range(1, 41)], np.arange(1100, 2500, 4), [0] * 39 + [0.3])
reference.insert(0, "class", "spice")
reference.to_csv(directory / "reference.csv")
names = ["pure1", "pure2", "pure3", "cut2%", "cut5%", "cut20%"]
simulate_spectra(names, np.arange(1097, 2502, 3), [0, 0, 0, 0.02, 0.05, 0.2]).to_csv(
    directory / "delivery.csv"
)

# 2. The model. Screening, preprocessing, components and limits are all determined from the genuine samples.
result = discerna.authenticate(directory / "reference.csv", label="class")
print(result, end="\n\n")
result.save(directory / "results", overwrite=True)

# 3. The verdicts, on another day. `cause` is the band that adds most to a rejected sample's distance.
model = discerna.load(directory / "results" / "model.discerna")
verdicts = model.predict(directory / "delivery.csv")
print(verdicts[["id", "status", "typicality", "times_limit", "cause"]].round(3).to_string(index=False))

# 4. Where rejecting a genuine lot is costly, lower alpha. The limit widens, with no need to refit.
model.alpha = 0.01
lenient = model.predict(directory / "delivery.csv")
print("\nAt alpha 0.01:")
print(lenient[["id", "status", "times_limit"]].round(2).to_string(index=False))
