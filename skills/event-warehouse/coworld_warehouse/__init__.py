"""Episodes as DuckDB tables over Parquet, and the one lookup of metrics by name."""
