-- question: Who calls meetings, speaks first, accuses correctly, and is followed by the voters? `followed_rate`: of the votes cast later in the meeting than a seat's first accusation of a player, the share that went to that player. Skips count as not following, and imposters' votes count like the crew's. Earlier votes, missed votes, and the accuser's and the accused's own are left out.
WITH lines AS (
    SELECT *, ts = min(ts) OVER (PARTITION BY episode_id, meeting) AS opens FROM chat WHERE meeting IS NOT NULL
), talk AS (
    SELECT
        policy, role, count(*) AS lines, count(*) FILTER (opens) AS spoke_first,
        count(*) FILTER (stance = 'accuses') AS accusations,
        avg((subject_role = 'imposter')::INTEGER) FILTER (stance = 'accuses') AS accusation_accuracy
    FROM lines GROUP BY ALL
), accused AS (
    SELECT episode_id, meeting, slot, policy, role, subject_slot, min(ts) AS ts
    FROM lines WHERE stance = 'accuses' GROUP BY ALL
), followed AS (
    SELECT a.policy, a.role, avg((v.target_slot IS NOT DISTINCT FROM a.subject_slot)::INTEGER) AS followed_rate
    FROM accused AS a JOIN votes AS v USING (episode_id, meeting)
    WHERE v.slot NOT IN (a.slot, a.subject_slot) AND v.ts > a.ts
    GROUP BY ALL
), calls AS (
    SELECT policy, role, count(*) FILTER (kind = 'body') AS reports, count(*) FILTER (kind = 'button') AS buttons
    FROM meetings GROUP BY ALL
), attended AS (SELECT policy, role, count(*) AS meetings FROM votes GROUP BY ALL)
SELECT
    policy, role, meetings, ifnull(reports, 0) AS reports, ifnull(buttons, 0) AS buttons, ifnull(lines, 0) AS lines,
    ifnull(spoke_first, 0) AS spoke_first, ifnull(accusations, 0) AS accusations, round(COLUMNS('_accuracy$|_rate$'), 3)
FROM attended LEFT JOIN calls USING (policy, role) LEFT JOIN talk USING (policy, role) LEFT JOIN followed USING (policy, role)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY role, policy
