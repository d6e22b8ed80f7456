-- meaning: Share of meetings attended in which the seat did not vote.
-- kind: rate
-- better: lower
SELECT episode_id, slot, count(*) FILTER (choice = 'missed') AS numerator, count(*) AS denominator
FROM votes
GROUP BY ALL
