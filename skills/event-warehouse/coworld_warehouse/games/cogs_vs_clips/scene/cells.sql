-- tick, x, y, tone, or else the seat whose colour it takes; in tick order
SELECT tick_start, x, y, coalesce(
    ['red', 'blue', 'green', 'yellow'][team + 1],
    CASE state WHEN 'cogs_only' THEN 'good' WHEN 'clips_only' THEN 'bad' WHEN 'both' THEN 'both' ELSE 'none' END
), NULL
FROM stored.junctions WHERE episode_id = $id ORDER BY 1
