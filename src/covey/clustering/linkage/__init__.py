"""Hierarchical clustering by Euclidean distance."""

from covey.clustering.linkage.merges import (
    MATRIX_ROWS,
    METHODS,
    TIE_ROWS,
    check_linkage,
    cut,
    linkage,
)

__all__ = ["MATRIX_ROWS", "METHODS", "TIE_ROWS", "check_linkage", "cut", "linkage"]
