INSERT INTO meetings BY NAME
WITH spans AS (
    SELECT
        episode_id, meeting, min(tick_start) AS called_at, max(tick_end) AS closed_at,
        min(tick_start) FILTER (phase = 'Voting') AS ts, max(tick_end) FILTER (phase = 'Voting') AS voting_end
    FROM phases WHERE phase IN ('MeetingCall', 'Voting', 'VoteResult')
    GROUP BY ALL
)
SELECT
    s.episode_id, s.ts, c.slot, s.meeting, c.key[13:] AS kind, c.body_owner_slot AS body_slot, c.room, s.called_at,
    s.voting_end, d.slot AS ejected_slot
FROM spans AS s
LEFT JOIN (FROM e WHERE key LIKE 'vote_called_%') AS c ON c.episode_id = s.episode_id AND c.ts = s.ts
LEFT JOIN (FROM deaths WHERE cause = 'ejection') AS d ON d.episode_id = s.episode_id AND d.ts = s.closed_at
WHERE s.ts IS NOT NULL;

INSERT INTO votes BY NAME
SELECT
    m.episode_id, s.slot, m.meeting, max(v.ts) AS ts, arg_max_null(v.target_slot, v.ts) AS target_slot,
    CASE WHEN count(v.ts) = 0 THEN 'missed' WHEN arg_max_null(v.target_slot, v.ts) IS NULL THEN 'skip' ELSE 'player' END AS choice
FROM meetings AS m
JOIN seats AS s ON s.episode_id = m.episode_id AND coalesce(s.died_at > m.ts, true)
LEFT JOIN (FROM e WHERE key = 'vote_cast') AS v
    ON v.episode_id = m.episode_id AND v.slot = s.slot AND v.ts >= m.ts AND v.ts <= m.voting_end
GROUP BY m.episode_id, s.slot, m.meeting;
