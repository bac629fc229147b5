"""k-means: seeding, Lloyd's algorithm and the search for a better optimum, on any kind of rows."""

from covey.clustering.kmeans.fit import KMeansFit, fit_kmeans

__all__ = ["KMeansFit", "fit_kmeans"]
