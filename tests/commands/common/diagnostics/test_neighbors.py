import numpy as np
import pytest
from support import make_blobs

import discerna


@pytest.mark.parametrize(
    ("method", "parameters"),
    [("knn", {}), ("parzen", {}), ("parzen", {"window": "variable"}), ("potential", {})],
)
def test_mislabeled_sample_is_listed_with_the_neighbors_that_outvote_it(method, parameters):
    X, y = make_blobs(70, 4, separation=8)
    mislabeled_index = 11
    mislabeled_id = mislabeled_index + 1
    true_class = y[mislabeled_index]
    y[mislabeled_index] = (true_class + 1) % 3
    result = discerna.fit(X[:60], y[:60], method=method, set=parameters, test=X[60:])
    outvoted = result.tables["Outvoted samples"].set_index("Sample")
    assert outvoted.loc[mislabeled_id, "Predicted class"] == true_class
    neighbors = result.tables["Neighbours of outvoted samples"].query(f"Sample == {mislabeled_id}")
    assert mislabeled_id not in neighbors["Neighbour"].tolist()
    assert neighbors["Neighbour's class"].iloc[0] == true_class
    assert np.unique(result.tables["Neighbours of test samples"]["Sample"]).tolist() == list(range(1, 11))
    assert {"Leave-one-out error", "Neighbour votes"} <= set(result.figures())
