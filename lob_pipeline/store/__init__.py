"""The data folder: imports, keyed results, DuckDB views and the MLflow mirror."""
