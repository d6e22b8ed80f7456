"""What a metric is, and what a piece of SQL says and needs. Nothing here opens a warehouse."""
