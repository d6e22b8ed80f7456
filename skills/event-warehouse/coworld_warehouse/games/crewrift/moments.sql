-- Moments worth watching for $policy: episode, kind, interest from 0 to 1, reason, and the tick to start from.
SELECT
    episode_id, 'slow_kill', 0.5 + 0.45 * least(ready_ticks / 1500, 1),
    format('It had a kill ready for {:,} ticks of play before it used it.', ready_ticks), greatest(ts - 240, 1)
FROM kills WHERE policy = $policy AND ready_ticks >= 480
UNION ALL
SELECT
    k.episode_id, 'seen_killing', 0.6 + 0.1 * least(len(witnesses), 3),
    format('It killed with {} of the crew watching, and was voted out at the next meeting.', len(witnesses)), k.ts - 72
FROM kills AS k
ASOF JOIN meetings AS m ON m.episode_id = k.episode_id AND k.ts <= m.ts
WHERE k.policy = $policy AND len(witnesses) > 0 AND m.ejected_slot = k.slot
UNION ALL
SELECT
    episode_id, 'wrongly_ejected', 0.55 + 0.05 * least(count(*), 6),
    format('It was crew, and {} votes threw it out in meeting {}.', count(*), meeting), any_value(called_at)
FROM meetings AS m JOIN (SELECT episode_id, meeting, target_slot FROM votes) AS v USING (episode_id, meeting)
WHERE ejected_policy = $policy AND ejected_role = 'crew' AND v.target_slot = m.ejected_slot
GROUP BY episode_id, meeting
UNION ALL
SELECT
    episode_id, 'frozen', 0.4 + 0.5 * least((tick_end - tick_start) / 3000, 1),
    format('It stood still for {:,} ticks in {}, as {}.', tick_end - tick_start, room, role), tick_start
FROM freezes WHERE policy = $policy AND tick_end - tick_start >= 720
