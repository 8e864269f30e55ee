"""Bayes decisions on the wine data: 98 wines to train on and 80 to test, first without costs, then with."""

import numpy as np

import discerna
from discerna import KNN, LDA, QDA, MinimumRisk, NearestPrototype

wine = discerna.read("example:wine")
train = np.zeros(len(wine), dtype=bool)
for class_index, count in enumerate((33, 39, 26)):
    train[np.flatnonzero(wine.codes == class_index)[:count]] = True
X, y, X_test, y_test = wine.X[train], wine.codes[train], wine.X[~train], wine.codes[~train]

# The Bayes rules do not depend on units. Distances do: raw proline dominates the other twelve variables.
mean, sd = X.mean(axis=0), X.std(axis=0, ddof=1)
rules = {
    "Bayes, class covariances": QDA(shrinkage=0),
    "Bayes, one covariance": LDA(shrinkage=0),
    "Nearest neighbour": KNN(n_neighbors=1),
    "Nearest prototype": NearestPrototype(),
}
for name, rule in rules.items():
    raw = (rule.fit(X, y).predict(X_test) == y_test).sum()
    scaled = (rule.fit((X - mean) / sd, y).predict((X_test - mean) / sd) == y_test).sum()
    print(f"{name}: {raw} of 80 right, and {scaled} after autoscaling")

# On alcohol and colour alone the classes overlap, so it matters which error is worse.
# Say that missing a wine of the third class costs ten times any other error. Rows are the true classes.
pair = [0, 9]
costs = np.array([[0, 1, 1], [1, 0, 1], [10, 10, 0]])
for name, rule in {"Least error": QDA(), "Least risk": MinimumRisk(QDA(), costs)}.items():
    predictions = rule.fit(X[:, pair], y).predict(X_test[:, pair])
    errors, missed = (predictions != y_test).sum(), (predictions[y_test == 2] != 2).sum()
    print(f"{name}: {errors} errors, {missed} in the third class; cost {costs[y_test, predictions].sum()}")

border = discerna.separating_surface(QDA().fit(X[:, pair], y), 0, 1)
print("The first two classes meet where", border.equation(["alcohol", "colour"], digits=4))
