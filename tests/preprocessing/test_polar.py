import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from support import assert_close

from discerna import LDA, DiscernaError
from discerna.preprocessing import Polar


def test_rings_become_linearly_separable():
    X, y = make_circles(200, noise=0.05, factor=0.4, random_state=0)
    assert LDA().fit(X + 7, y).score(X + 7, y) < 0.65
    assert make_pipeline(Polar(), LDA()).fit(X + 7, y).score(X + 7, y) == 1


def test_named_columns_are_converted_and_others_pass_through():
    frame = pd.DataFrame({"north": [5.0, 1], "depth": [7.0, 8], "east": [4.0, 0]})
    step = Polar(("east", "north"), centre=(1, 1)).fit(frame)
    assert_close(step.transform(frame), [[np.arctan(4 / 3), 7, 5], [np.pi, 8, 1]])
    assert step.get_feature_names_out().tolist() == ["angle", "depth", "radius"]


@pytest.mark.parametrize(
    "parameters", [{"columns": (0, 0)}, {"columns": (0, 5)}, {"columns": ("a", 1)}, {"centre": [1]}]
)
def test_invalid_parameters_are_rejected(parameters):
    with pytest.raises(DiscernaError, match=next(iter(parameters))):
        Polar(**parameters).fit(np.eye(3))
