-- question: Where does each policy spend its living play, and where does it go next?
WITH stays AS (
    SELECT policy, role, room, count(*) AS visits, sum(tick_end - tick_start) AS ticks
    FROM room_visits WHERE alive AND ($policy IS NULL OR policy = $policy) GROUP BY ALL
), exits AS (
    SELECT policy, role, from_room AS room, to_room AS usual_next_room, count(*) AS times
    FROM routes WHERE alive AND ($policy IS NULL OR policy = $policy) GROUP BY policy, role, from_room, to_room
    QUALIFY row_number() OVER (PARTITION BY policy, role, from_room ORDER BY times DESC, to_room) = 1
)
SELECT *, round(ticks / sum(ticks) OVER (PARTITION BY policy, role), 3) AS share_of_room_time
FROM stays LEFT JOIN exits USING (policy, role, room)
ORDER BY policy, role, ticks DESC, room
