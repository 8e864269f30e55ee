"""Scaling to zero mean and unit variance."""

from discerna.core.base import AFFINE_INVARIANCES, EstimatorMetadata
from discerna.core.storable import storable
from discerna.preprocessing.scaling import ScalingStep
from discerna.preprocessing.syntax import StepSyntax


@storable("step.autoscale", fitted=("factor_", "mean_"))
class Autoscale(ScalingStep):
    """Center each feature and divide it by its training standard deviation.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training means.
    factor_ : ndarray of shape (n_features,)
        Inverse standard deviations (divisor n - 1), or 0 for constant features.

    References
    ----------
    R. A. van den Berg et al., "Centering, scaling, and transformations: improving the biological
    information content of metabolomics data", BMC Genomics 7, 142, 2006.

    Examples
    --------
    >>> from discerna.preprocessing import Autoscale
    >>> Autoscale().fit_transform([[1], [5], [9]]).ravel().tolist()
    [-1.0, 0.0, 1.0]
    """

    metadata = EstimatorMetadata("autoscaling", invariances=AFFINE_INVARIANCES)
    syntax = (StepSyntax("autoscale", "Scale each variable to mean 0 and SD 1.", aliases=("scale",)),)
    power = 1.0
