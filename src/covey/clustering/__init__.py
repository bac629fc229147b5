"""Plain Python drivers on arrays: seeding, Lloyd, search, DBSCAN, linkage and density."""
