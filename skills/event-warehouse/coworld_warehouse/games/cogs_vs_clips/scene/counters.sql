-- slot (null for the whole game), label, what it is out of, whether it glides, and lists of its ticks and values
-- A team's score is its junction-ticks over the game's length, so it rises evenly between two changes of hands.
WITH game AS (
    SELECT ticks FROM episodes WHERE episode_id = $id
), holds AS (
    SELECT team, tick_start, tick_end FROM stored.junctions WHERE episode_id = $id AND state IN ('cogs_only', 'both')
), moments AS (
    SELECT team, unnest([tick_start, tick_end]) AS ts FROM holds
    UNION SELECT team, 0 FROM stored.agents WHERE episode_id = $id
), standing AS (
    SELECT
        m.team, ts, ['red', 'blue', 'green', 'yellow'][m.team + 1] AS colour,
        count(*) FILTER (tick_start <= least(ts, ticks - 1) AND least(ts, ticks - 1) < tick_end) AS held,
        ifnull(sum(least(ts, tick_end) - tick_start), 0) / ticks AS score
    FROM moments AS m CROSS JOIN game LEFT JOIN holds AS h ON h.team IS NOT DISTINCT FROM m.team AND tick_start <= ts
    GROUP BY m.team, ts, ticks
), tallies AS (
    SELECT slot, 'cargo gained' AS label, ts, sum(greatest(change, 0)) AS change FROM stored.inventory
    WHERE episode_id = $id AND item IN ('carbon', 'oxygen', 'germanium', 'silicon') AND change > 0 GROUP BY ALL
    UNION ALL SELECT slot, 'deaths', ts, 1 FROM stored.agent_deaths WHERE episode_id = $id
    UNION ALL SELECT slot, unnest(['cargo gained', 'deaths']), 0, 0 FROM stored.agents WHERE episode_id = $id
)
SELECT NULL, concat_ws(' ', colour, 'score'), NULL, true, list(ts ORDER BY ts), list(round(score, 4) ORDER BY ts) FROM standing GROUP BY colour
UNION ALL
SELECT NULL, 'junctions held', NULL, false, list(ts ORDER BY ts), list(held ORDER BY ts) FROM standing WHERE team IS NULL GROUP BY team
UNION ALL
SELECT slot, label, NULL, false, list(ts ORDER BY ts), list(total ORDER BY ts)
FROM (SELECT *, sum(change) OVER (PARTITION BY slot, label ORDER BY ts) AS total FROM tallies) GROUP BY slot, label
ORDER BY 1, 4 DESC, 2
