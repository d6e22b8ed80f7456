-- tick, slot, whether it is a major one, text, and the x and y of its place; in tick order
WITH who AS (SELECT slot, coalesce(color, 'seat ' || slot) AS name FROM stored.seats WHERE episode_id = $id),
lines AS (
    SELECT
        ts, slot, true AS major, 'kills ' AS verb, victim_slot AS other,
        concat(' in ' || room, ', seen by ' || (SELECT string_agg(name, ', ' ORDER BY name) FROM who WHERE who.slot IN witnesses)) AS rest
    FROM stored.kills WHERE episode_id = $id
    UNION ALL
    SELECT called_at, slot, true, if(kind = 'body', 'reports the body of ', 'presses the button'), body_slot, ''
    FROM stored.meetings WHERE episode_id = $id
    UNION ALL
    SELECT ts, slot, false, 'says: ', NULL, text FROM stored.chat WHERE episode_id = $id
    UNION ALL
    SELECT ts, slot, false, if(choice = 'skip', 'skips', 'votes for '), target_slot, ''
    FROM stored.votes WHERE episode_id = $id AND ts IS NOT NULL
    UNION ALL
    SELECT voting_end, v.slot, false, 'lets its vote time out', NULL, ''
    FROM stored.votes AS v JOIN stored.meetings USING (episode_id, meeting)
    -- A trace may break off during a vote, which nobody has then missed.
    WHERE episode_id = $id AND choice = 'missed' AND voting_end <= (SELECT ticks FROM stored.episodes WHERE episode_id = $id)
    UNION ALL
    SELECT ts, slot, true, 'is ejected', NULL, '' FROM stored.deaths WHERE episode_id = $id AND cause = 'ejection'
)
SELECT ts, lines.slot, major, concat(who.name, ' ', verb, them.name, rest), NULL, NULL
FROM lines LEFT JOIN who ON who.slot = lines.slot LEFT JOIN who AS them ON them.slot = other
ORDER BY 1, 2, 4
