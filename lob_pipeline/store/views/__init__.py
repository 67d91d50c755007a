"""The tables that results hold, and the DuckDB views over them."""
