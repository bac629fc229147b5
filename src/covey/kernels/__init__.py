"""Numba only: vector lanes, the thread pool, and array-in array-out loops."""
