"""Do fewer dimensions classify as well? Iris as measured, as two components, and as one factor."""

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import discerna
from discerna import PCA, ANFISClassifier, FactorAnalysis, Kohonen, Perceptron

iris = discerna.read("example:iris")
X, y = iris.X, iris.y
train = np.arange(150) % 50 < 25  # the first half of each class; the second half is the test set

# In a pipeline the reduction learns from the training rows alone. Four variables allow one factor.
spaces = {"4 variables": [], "2 components": [StandardScaler(), PCA(2)], "1 factor": [FactorAnalysis(1)]}
methods = {
    "ANFIS": ANFISClassifier(),
    # These two species overlap. The perceptron says when it finds no plane between them.
    "Perceptron": Perceptron(pair=("versicolor", "virginica")),
    "Kohonen layer": Kohonen(),
}
percent = {}
for space, steps in spaces.items():
    for name, method in methods.items():
        model = make_pipeline(*steps, method).fit(X[train], y[train])
        correct_mask, modeled_mask = model.predict(X) == y, np.isin(y, model.classes_)
        percent[space, name] = [
            100 * correct_mask[subset_mask & modeled_mask].mean() for subset_mask in (train, ~train)
        ]
        print("{:13}{:14} training {:5.1f}%, test {:5.1f}%".format(space, name, *percent[space, name]))

# The textbook system: two triangles, constant consequents, and one output rounded to a class number.
# Its published figures come from a factor fitted on all 150 rows, so the test rows are not independent.
scores = FactorAnalysis(1).fit_transform(X)
textbook = ANFISClassifier("grid", membership="triangle", consequent="constant", output="rounded", ridge=0)
correct_mask = textbook.fit(scores[train], y[train]).predict(scores) == y
published = [100 * correct_mask[train].mean(), 100 * correct_mask[~train].mean()]
print("Textbook ANFIS on one factor: training {:.2f}%, test {:.2f}%".format(*published))

# The whole study in one call, with each method tuned on the training rows. study.save("study") writes it up.
study = discerna.compare(
    iris,
    methods="anfis,perceptron,kohonen",
    spaces="raw,pca,factor",
    split=25,
    set="pair=versicolor,virginica",
)
print(study.tables["Study"][["Space", "Dimensions", "Method", "Training %", "Control %"]].round(1))
