SELECT
    'The lines of ' || policy || ' could not be used in ' || count(DISTINCT episode_id) || ' of its games, so its deaths, '
    || 'stillness and alignments leave those seats out. One reason: ' || min(left_out) || '.'
FROM agents
WHERE left_out IS NOT NULL AND episode_id IN (SELECT unnest($ids))
GROUP BY policy
ORDER BY policy
