SELECT
    e.ts, e.episode_id, e.slot, p.policy_version, p.policy_name, p.role, e.key,
    -- Crewrift's values name their episode, which existing SQL relies on. Other games' values stay as they were written.
    if(
        contains(e.value, '"schema_version":"crewrift-events/'),
        '{"episode_id":' || to_json(e.episode_id)::VARCHAR || ',' || e.value[2:],
        e.value
    ) AS value
FROM all_rows AS e
LEFT JOIN stored.episode_players AS p USING (episode_id, slot)
