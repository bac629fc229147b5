"""Gaussian mixtures, fitted by scikit-learn from Covey's own k-means start."""

import warnings
from dataclasses import dataclass

import numpy as np

from covey.arrays import Floats
from covey.clustering.kmeans import fit_kmeans
from covey.clustering.rules import ComponentRule


@dataclass(frozen=True)
class MixtureFit:
    rule: ComponentRule
    bic: float  # Lower is better


def fit_mixture(X: Floats, k: int, seed: int, starts: int = 3) -> MixtureFit:
    """The likeliest of a few mixtures of `k` Gaussians, each with a full covariance."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    # Without a floor on the variance, a component collapses onto tied values.
    settings = {"reg_covar": 1e-4 * float(X.var(axis=0).mean()) or 1e-6, "random_state": seed}
    centres = fit_kmeans(X, k, seed=seed).centres
    models = [GaussianMixture(k, init_params="k-means++", means_init=centres, **settings)]
    models.append(GaussianMixture(k, init_params="k-means++", n_init=starts, **settings))
    with warnings.catch_warnings():
        # The last step of a slow climb is still a usable mixture.
        warnings.simplefilter("ignore", ConvergenceWarning)
        best = max((model.fit(X) for model in models), key=lambda model: model.lower_bound_)
    whiteners = best.precisions_cholesky_
    volumes = np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(axis=1)
    rule = ComponentRule(best.means_, whiteners, np.log(best.weights_) + volumes)
    return MixtureFit(rule, float(best.bic(X)))
