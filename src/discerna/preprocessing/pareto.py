"""Pareto scaling."""

from discerna.core.base import GEOMETRIC_INVARIANCES, EstimatorMetadata
from discerna.core.storable import storable
from discerna.preprocessing.scaling import ScalingStep
from discerna.preprocessing.syntax import StepSyntax


@storable("step.pareto", fitted=("factor_", "mean_"))
class Pareto(ScalingStep):
    """Center each feature and divide it by the square root of its training standard deviation.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training means.
    factor_ : ndarray of shape (n_features,)
        Inverse square roots of the standard deviations, or 0 for constant features.

    References
    ----------
    R. A. van den Berg et al., "Centering, scaling, and transformations: improving the biological
    information content of metabolomics data", BMC Genomics 7, 142, 2006.

    Examples
    --------
    >>> from discerna.preprocessing import Pareto
    >>> Pareto().fit_transform([[1], [5], [9]]).ravel().tolist()
    [-2.0, 0.0, 2.0]
    """

    metadata = EstimatorMetadata("Pareto scaling", invariances=GEOMETRIC_INVARIANCES)
    syntax = (StepSyntax("pareto", "Center each variable and divide it by the square root of its SD."),)
    power = 0.5
