-- how many games tell where the floor is, and its strips as [x, y, width, height]
-- A trace has no walls, so the floor is where the living have walked on this map. Ghosts pass through walls.
-- A few games show nearly all of it, and more would only cost time.
WITH maps AS NOT MATERIALIZED (
    SELECT episode_id, value FROM stored.events WHERE key = 'map_geometry'
), games AS (
    SELECT episode_id FROM maps SEMI JOIN (FROM episodes WHERE cadence > 0) USING (episode_id)
    WHERE value = (SELECT any_value(value) FROM maps WHERE episode_id = $id)
    ORDER BY episode_id LIMIT 40
), steps AS (
    SELECT
        x, y, lead(x) OVER own - x AS dx, lead(y) OVER own - y AS dy, lead(ts) OVER own - ts AS ticks,
        alive AND phase = 'Playing' AS walking,
        lead(alive AND phase = 'Playing') OVER own AND lead(vent_cooldown) OVER own = 0 AS walks_on
    FROM stored.states SEMI JOIN games USING (episode_id)
    WINDOW own AS (PARTITION BY episode_id, slot ORDER BY ts)
), strides AS (
    -- Two snapshots are joined only where the line between them cuts no corner: it is short, or runs along an axis.
    SELECT DISTINCT x, y, dx, dy, greatest(abs(dx), abs(dy)) AS reach,
        walks_on AND ticks <= 24 AND reach <= 3 * ticks AND (reach <= 24 OR least(abs(dx), abs(dy)) <= 12) AS joined
    FROM steps WHERE walking
), tiles AS (
    SELECT DISTINCT (x + dx * part // parts) // 6 AS across, (y + dy * part // parts) // 6 AS down
    FROM (
        SELECT x, y, ifnull(dx, 0) AS dx, ifnull(dy, 0) AS dy, if(joined, reach // 6 + 1, 1) AS parts, unnest(range(parts)) AS part
        FROM strides
    )
), strips AS (
    SELECT [6 * min(across), 6 * down, 6 * count(*), 6] AS strip
    FROM (SELECT *, across - row_number() OVER (PARTITION BY down ORDER BY across) AS run FROM tiles)
    GROUP BY down, run
)
SELECT (SELECT count(*) FROM games), list(strip ORDER BY strip) FROM strips HAVING count(*) > 0
