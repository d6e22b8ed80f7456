-- The typed tables as rows of `events`, under the keys and field names that existing SQL uses.
SELECT episode_id, ts, slot, 'player_state', json_merge_patch(rest, json_object(
    'phase', phase, 'alive', alive, 'connected', connected, 'x', x, 'y', y, 'vel_x', vel_x, 'vel_y', vel_y,
    'room', room, 'inside_room', inside_room, 'active_task', active_task, 'task_progress', task_progress,
    'kill_cooldown', kill_cooldown, 'vent_cooldown', vent_cooldown, 'button_calls_used', button_calls_used,
    'reward', reward
)) FROM stored.states
UNION ALL
SELECT episode_id, ts, slot, 'chat', crewrift_value('replay', 'Voting', {'text': text, 'actor_role': role}) FROM chat
UNION ALL
SELECT episode_id, tick_start, -1, 'proximity_interval', crewrift_interval(p, {
    'player_a': slot, 'player_b': other_slot, 'min_distance': min_distance, 'median_distance': median_distance,
    'max_distance': max_distance, 'rooms': rooms, 'sample_count': sample_count
}) FROM (FROM stored.proximity JOIN stored.episodes USING (episode_id)) AS p
UNION ALL
SELECT episode_id, tick_start, -1, 'isolation_interval', crewrift_interval(p, {
    'player_a': slot, 'player_b': other_slot, 'min_distance': min_distance, 'median_distance': median_distance,
    'max_distance': max_distance, 'rooms': rooms, 'sample_count': sample_count, 'isolated_fraction': isolated_fraction
}) FROM (FROM stored.proximity JOIN stored.episodes USING (episode_id)) AS p WHERE isolated
UNION ALL
SELECT episode_id, tick_start, slot, 'following_interval', crewrift_interval(f, {
    'follower': slot, 'target': target_slot, 'alignment_ratio': alignment_ratio, 'lag_ratio': lag_ratio
}) FROM (FROM stored.following JOIN stored.episodes USING (episode_id)) AS f
UNION ALL
SELECT episode_id, tick_start, slot, 'chase_interval', crewrift_interval(f, {
    'chaser': slot, 'target': target_slot, 'start_distance': start_distance, 'end_distance': end_distance
}) FROM (FROM stored.following JOIN stored.episodes USING (episode_id)) AS f WHERE chase
UNION ALL
SELECT episode_id, tick_start, slot, 'near_body_interval', crewrift_interval(n, {
    'victim_slot': victim_slot, 'min_distance': min_distance, 'median_distance': median_distance, 'rooms': rooms
}) FROM (FROM stored.near_body JOIN stored.episodes USING (episode_id)) AS n
UNION ALL
SELECT episode_id, tick_start, slot, 'task_attempt', crewrift_value('derived', 'Playing', {
    'task': task, 'outcome': outcome, 'tick_start': tick_start, 'tick_end': tick_end,
    'duration_ticks': tick_end - tick_start,
    'reason': CASE outcome
        WHEN 'completed' THEN 'completed_task event'
        WHEN 'abandoned' THEN 'left before it was done'
        ELSE 'a meeting, a murder or the end of the game'
    END
}) FROM stored.task_attempts
UNION ALL
SELECT episode_id, tick_start, slot, 'headed_to', crewrift_value('derived', 'Playing', {
    'target_kind': 'room', 'target_name': to_room, 'origin_room': from_room, 'tick_start': tick_start, 'tick_end': tick_end
}) FROM stored.routes
UNION ALL
SELECT episode_id, tick_end, slot, 'arrived_at', crewrift_value('derived', 'Playing', {
    'target_kind': 'room', 'target_name': to_room, 'tick_start': tick_start, 'tick_end': tick_end
}) FROM stored.routes
