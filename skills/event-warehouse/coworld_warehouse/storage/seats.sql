-- A game without events would count as zeros beside the others, so it is here only while no game of its kind has any.
SELECT p.episode_id, p.slot, s.* EXCLUDE (episode_id, slot), p.policy, p.role
FROM stored.episode_players AS p
LEFT JOIN stored.seats AS s ON s.episode_id = p.episode_id AND s.slot = p.slot
WHERE p.episode_id IN (
    SELECT episode_id FROM stored.episodes QUALIFY has_events OR NOT bool_or(has_events) OVER (PARTITION BY game)
)
