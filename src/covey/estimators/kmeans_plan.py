"""Turns the parameters of `KMeans` into one checked plan."""

import warnings
from collections.abc import Callable
from typing import Any

from sklearn.utils import check_array, check_random_state

from covey.arrays import Floats, float_type
from covey.clustering.kmeans.plan import Plan
from covey.clustering.kmeans.rows import Run

_CALLABLE_RESTARTS = 10  # scikit-learn's meaning of n_init="auto" for a callable


def seed_for(estimator: Any) -> int:
    if isinstance(estimator.random_state, int) and estimator.random_state >= 0:
        return estimator.random_state  # Building a RandomState takes as long as a small Lloyd run.
    return int(check_random_state(estimator.random_state).randint(2**31 - 1))


def plan_for(estimator: Any, X: Any, count: int | None = None) -> Plan:
    """The plan for X, which has `count` rows; None for a later batch, which may have any number."""
    k, init = int(estimator.n_clusters), estimator.init
    if count is not None and count < k:
        raise ValueError(f"n_samples={count} should be >= n_clusters={k}.")
    if estimator.algorithm == "elkan" and k == 1:
        message = (
            "algorithm='elkan' doesn't make sense for a single cluster. Using 'lloyd' instead."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=5)
    return Plan(
        k,
        restarts=_restarts(estimator),
        random_start=isinstance(init, str) and init == "random",
        given=None if isinstance(init, str) else _given_centres(estimator, X),
        iterations=int(estimator.max_iter),
        tolerance=float(estimator.tol),
        watch=_print_iteration if estimator.verbose else None,
    )


def _restarts(estimator: Any) -> int | None:
    asked = None if estimator.n_init == "auto" else int(estimator.n_init)
    if isinstance(estimator.init, str):
        return asked
    if callable(estimator.init):
        return asked or _CALLABLE_RESTARTS
    if asked not in (None, 1):
        warnings.warn(
            "Explicit initial center position passed: performing only one init in KMeans instead "
            f"of n_init={asked}.",
            RuntimeWarning,
            stacklevel=6,
        )
    return 1


def _given_centres(estimator: Any, X: Any) -> Callable[[], Floats]:
    k, init = estimator.n_clusters, estimator.init
    state = check_random_state(estimator.random_state) if callable(init) else None

    def centres() -> Floats:
        given = init(X, k, random_state=state) if callable(init) else init
        given = check_array(given, dtype=float_type(X))
        fault = f"The shape of the initial centers {given.shape} does not match the number of"
        if len(given) != k:
            raise ValueError(f"{fault} clusters {k}.")
        if given.shape[1] != X.shape[1]:
            raise ValueError(f"{fault} features of the data {X.shape[1]}.")
        return given

    return centres


def _print_iteration(done: int, run: Run, shift: float, tolerance: float) -> None:
    unscaled = run.rows.unscaled
    if done == 1:
        print("Initialization complete")
    print(f"Iteration {done - 1}, inertia {unscaled(run.inertia())}.")
    if shift == 0:
        print(f"Converged at iteration {done - 1}: strict convergence.")
    elif shift <= tolerance:
        print(
            f"Converged at iteration {done - 1}: center shift {unscaled(shift)} within "
            f"tolerance {unscaled(tolerance)}."
        )
