"""Fisher's irises through PCA, LDA, QDA, PLS-DA, SIMCA, kNN and k-means.

The first 40 flowers of each species train the models, and the last 10 test them.
"""

import numpy as np
from sklearn.pipeline import make_pipeline

import discerna

iris = discerna.read("example:iris")
X, y = iris.X, iris.y
train = np.arange(150) % 50 < 40
test = ~train

# PCA uses no labels. All four variables are in centimetres, so they need no scaling.
pca = discerna.PCA(2).fit(X[train])
print(f"Two components explain {pca.explained_share(X[train]):.1%} of the training set")
print(f"and {pca.explained_share(X[test]):.1%} of the test set.\n")

# Each of these gives every flower exactly one species.
classifiers = {
    "LDA": discerna.LDA(),
    "LDA on two components": make_pipeline(discerna.PCA(2), discerna.SequentialDiscriminant(iris.classes)),
    "QDA": discerna.QDA(),
    # Versicolor lies between the other two, so its predicted response is seldom the nearest to 1...
    "PLS-DA": discerna.PLSDA(4, rule="nearest_one"),
    # ...which LDA on the responses corrects.
    "PLS-DA, then LDA": discerna.PLSDA(4, rule="lda"),
    "PLS-DA, PCA, then LDA": make_pipeline(
        discerna.ClassResponses(discerna.PLSDA(4)),
        discerna.PCA(2),
        discerna.SequentialDiscriminant(iris.classes),
    ),
    "7 nearest neighbours": discerna.KNN(7),
}
errors = {}
for name, model in classifiers.items():
    error_mask = model.fit(X[train], y[train]).predict(X) != y
    errors[name] = error_mask[train].sum(), error_mask[test].sum()
    print(f"{name:22} errors: {errors[name][0]:2} of 120 in training, {errors[name][1]} of 30 in the test")

# SIMCA models each species alone, so a flower may be accepted by none, or by two.
simca = discerna.SIMCA(2, alpha=0.01, limits="classic").fit(X[train], y[train])
accepted = np.array([simca.accepts(X[test & (y == species)]).sum(axis=0) for species in iris.classes])
print("\nSIMCA: of each species' 10 test flowers, the number that each model accepts")
for species, counts in zip(iris.classes, accepted):
    print(f"{species:11}{counts}")

# k-means uses no labels. Its result depends on the initial centres.
overlapping = train & (y != "setosa")
scores = discerna.PCA(2).fit_transform(X[overlapping])
sums = [discerna.KMeans(2, init=start).fit(scores).sum_distances_ for start in (scores[:2], scores[-2:])]
print("\nk-means on versicolor and virginica: the distances to the centres sum to")
print(f"{sums[0]:.3f} from the first two flowers, and {sums[1]:.3f} from the last two.")
