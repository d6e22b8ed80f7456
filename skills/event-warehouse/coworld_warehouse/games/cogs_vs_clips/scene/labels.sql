-- x, y, name; those that matter most come first, and are the last to give way on a small map
SELECT x + 0.5, y + 0.5, junction::VARCHAR FROM stored.junctions WHERE episode_id = $id
GROUP BY junction, x, y HAVING bool_or(state IN ('cogs_only', 'both')) ORDER BY count(*) DESC, junction
