"""Dask schedules the same Lloyd step and RFM aggregation over partitions."""
