"""Tables in CSV or Parquet, read by DuckDB. A layout is a SQL query from the columns of a file to ours."""
