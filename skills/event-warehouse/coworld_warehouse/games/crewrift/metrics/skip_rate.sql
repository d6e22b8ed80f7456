-- meaning: Share of meetings attended in which the seat voted to skip.
-- kind: rate
-- better: neither
SELECT episode_id, slot, count(*) FILTER (choice = 'skip') AS numerator, count(*) AS denominator
FROM votes
GROUP BY ALL
