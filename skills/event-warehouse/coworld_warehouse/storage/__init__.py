"""The warehouse on disk: its tables, their Parquet files, the manifest and the views over them."""
