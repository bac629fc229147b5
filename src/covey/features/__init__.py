"""Column roles, RFM, and the fitted preparation."""
