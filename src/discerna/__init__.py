"""Classify samples from measurements and spectra, with honest validation."""

# The imports are lazy, so that `discerna --help` loads no numerical library.
lazy import discerna.preprocessing as preprocessing
lazy from discerna.commands.authenticate.api import authenticate
lazy from discerna.commands.biomarkers.api import biomarkers
lazy from discerna.commands.cluster.api import cluster
lazy from discerna.commands.compare.api import compare
lazy from discerna.commands.discriminant.api import discriminant
lazy from discerna.commands.factor.api import factor
lazy from discerna.commands.fit.api import fit
lazy from discerna.commands.inspect.api import inspect
lazy from discerna.commands.pca.api import pca
lazy from discerna.commands.predict.api import predict
lazy from discerna.commands.recipe import Recipe
lazy from discerna.commands.regress.api import regress
lazy from discerna.commands.result import Result, load_result
lazy from discerna.commands.runner import run
lazy from discerna.commands.transfer.api import transfer
lazy from discerna.core.dataset import Dataset
lazy from discerna.core.errors import DiscernaError, Notice
lazy from discerna.estimators.class_models.simca import SIMCA
lazy from discerna.estimators.class_responses import ClassResponses
lazy from discerna.estimators.cluster.agglomerative import Agglomerative
lazy from discerna.estimators.cluster.dbscan import DBSCAN
lazy from discerna.estimators.cluster.fuzzy_cmeans import FuzzyCMeans
lazy from discerna.estimators.cluster.kmeans import KMeans
lazy from discerna.estimators.decomposition.factor_analysis import FactorAnalysis
lazy from discerna.estimators.decomposition.pca import PCA
lazy from discerna.estimators.discriminant.canonical import CanonicalAnalysis
lazy from discerna.estimators.discriminant.lda import LDA
lazy from discerna.estimators.discriminant.minimum_risk import MinimumRisk
lazy from discerna.estimators.discriminant.normal_classes import NormalClasses
lazy from discerna.estimators.discriminant.prototype import NearestPrototype
lazy from discerna.estimators.discriminant.quadratic import QDA, RDA
lazy from discerna.estimators.discriminant.sequential import SequentialDiscriminant
lazy from discerna.estimators.discriminant.surface import separating_surface
lazy from discerna.estimators.ensemble.boosting import GradientBoosting
lazy from discerna.estimators.ensemble.forest import RandomForest
lazy from discerna.estimators.ensemble.forest_regression import RandomForestRegressor
lazy from discerna.estimators.fuzzy.anfis import ANFISClassifier, ANFISRegressor
lazy from discerna.estimators.kernel.feature_machine import RecursiveFeatureMachine
lazy from discerna.estimators.kernel.kernel_discriminant import KernelDiscriminant
lazy from discerna.estimators.kernel.regression import KernelRidge
lazy from discerna.estimators.kernel.svm import SVM
lazy from discerna.estimators.linear.convolutions import RandomConvolutions
lazy from discerna.estimators.linear.logistic import PenalizedLogistic
lazy from discerna.estimators.linear.ridge import Ridge
lazy from discerna.estimators.neighbors.knn import KNN
lazy from discerna.estimators.neighbors.nadaraya_watson import NadarayaWatson
lazy from discerna.estimators.neighbors.parzen import Parzen
lazy from discerna.estimators.neighbors.potential import PotentialFunctions
lazy from discerna.estimators.neural.kohonen import Kohonen
lazy from discerna.estimators.neural.mlp import MLP
lazy from discerna.estimators.neural.perceptron import Perceptron
lazy from discerna.estimators.pls.oplsda import OPLSDA
lazy from discerna.estimators.pls.plsda import PLSDA
lazy from discerna.estimators.pls.regression import PLSRegression
lazy from discerna.estimators.tree.decision_tree import DecisionTree
lazy from discerna.io.read import read
lazy from discerna.model_selection.chunked.api import fit_file, held_out_file
lazy from discerna.model_selection.held_out import held_out
lazy from discerna.models.fuzzy import save_fis
lazy from discerna.models.loading import load

__version__ = "0.2.0"
__all__ = [
    "DBSCAN",
    "KNN",
    "LDA",
    "MLP",
    "OPLSDA",
    "PCA",
    "PLSDA",
    "QDA",
    "RDA",
    "SIMCA",
    "SVM",
    "ANFISClassifier",
    "ANFISRegressor",
    "Agglomerative",
    "CanonicalAnalysis",
    "ClassResponses",
    "Dataset",
    "DecisionTree",
    "DiscernaError",
    "FactorAnalysis",
    "FuzzyCMeans",
    "GradientBoosting",
    "KMeans",
    "KernelDiscriminant",
    "KernelRidge",
    "Kohonen",
    "MinimumRisk",
    "NadarayaWatson",
    "NearestPrototype",
    "NormalClasses",
    "Notice",
    "PLSRegression",
    "Parzen",
    "PenalizedLogistic",
    "Perceptron",
    "PotentialFunctions",
    "RandomConvolutions",
    "RandomForest",
    "RandomForestRegressor",
    "Recipe",
    "RecursiveFeatureMachine",
    "Result",
    "Ridge",
    "SequentialDiscriminant",
    "authenticate",
    "biomarkers",
    "cluster",
    "compare",
    "discriminant",
    "factor",
    "fit",
    "fit_file",
    "held_out",
    "held_out_file",
    "inspect",
    "load",
    "load_result",
    "pca",
    "predict",
    "preprocessing",
    "read",
    "regress",
    "run",
    "save_fis",
    "separating_surface",
    "transfer",
]
