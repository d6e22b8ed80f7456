-- slot, and lists of its ticks, x and y
SELECT slot, list(ts ORDER BY ts), list(x ORDER BY ts), list(y ORDER BY ts)
FROM (
    SELECT slot, ts, x, y FROM stored.states WHERE episode_id = $id
    WINDOW own AS (PARTITION BY slot ORDER BY ts)
    -- The middle of a stand needs no rows.
    QUALIFY [x, y] IS DISTINCT FROM lag([x, y]) OVER own OR [x, y] IS DISTINCT FROM lead([x, y]) OVER own
)
GROUP BY slot
