-- Where the Parquet files are, without a stored path, so that a warehouse can be moved.
-- DuckDB keeps its spill folder beside the database that it opened, which gives that database's place away.
-- A client that ATTACHes the catalog instead sets the variable first: SET VARIABLE warehouse = 'path/to/folder'.
CREATE MACRO warehouse_file(name) AS
-- read_parquet takes a pattern, so the pattern characters in a folder's name are escaped.
regexp_replace(
    coalesce(
        getvariable('warehouse') || '/',
        regexp_extract(current_setting('temp_directory'), '^(.*)warehouse\.duckdb\.tmp$', 1)
    ),
    '([\[*?])', '[\1]', 'g'
) || name;
