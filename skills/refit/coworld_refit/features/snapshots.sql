-- The first suspicion snapshot that each of our seats logged in each meeting; `meeting` is null for any other.
SELECT
    t.episode_id, m.meeting, t.slot, t.value,
    (SELECT map(list(color), list(slot)) FROM stored.seats AS s WHERE s.episode_id = t.episode_id AND color IS NOT NULL) AS colours
FROM stored.telemetry AS t
LEFT JOIN stored.meetings AS m ON m.episode_id = t.episode_id AND t.ts BETWEEN m.called_at AND m.voting_end
WHERE t.event = 'domain.suspicion_snapshot'
QUALIFY m.meeting IS NULL OR row_number() OVER (PARTITION BY t.episode_id, m.meeting, t.slot ORDER BY t.ts, t.value) = 1
