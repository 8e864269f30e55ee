"""Mean centering."""

from discerna.core.base import GEOMETRIC_INVARIANCES, EstimatorMetadata
from discerna.core.storable import storable
from discerna.preprocessing.scaling import ScalingStep
from discerna.preprocessing.syntax import StepSyntax


@storable("step.center", fitted=("factor_", "mean_"))
class Centre(ScalingStep):
    """Subtract the training mean of each feature.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training means.
    factor_ : ndarray of shape (n_features,)
        Multipliers of the centered features, all 1.

    References
    ----------
    R. A. van den Berg et al., "Centering, scaling, and transformations: improving the biological
    information content of metabolomics data", BMC Genomics 7, 142, 2006.

    Examples
    --------
    >>> from discerna.preprocessing import Centre
    >>> Centre().fit_transform([[1], [5], [9]]).ravel().tolist()
    [-4.0, 0.0, 4.0]
    """

    metadata = EstimatorMetadata("centring", invariances=GEOMETRIC_INVARIANCES)
    syntax = (StepSyntax("centre", "Subtract each variable's mean.", aliases=("center",)),)
    power = 0.0
