"""Thin scikit-learn faces over the clustering layer."""
