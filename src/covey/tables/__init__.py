"""Files and frames in, one typed Polars frame out."""
