-- question: What do deaths cost, how long is the recovery, and who is in a death loop?
WITH costs AS (
    SELECT
        policy, count(gear_lost) AS cost_gear, count(recovery_ticks) AS recovered,
        median(recovery_ticks) AS median_recovery_ticks, sum(cargo_lost) AS cargo_lost
    FROM agent_deaths GROUP BY ALL
), totals AS (
    SELECT
        policy, count(*) AS agents, sum(deaths) AS deaths, sum(death_loop::INTEGER)::BIGINT AS death_loops,
        sum(role_switches) AS role_switches, sum(cargo_gained) AS cargo_gained
    FROM agents WHERE coalesce(deaths, role_switches) IS NOT NULL GROUP BY ALL
)
FROM totals LEFT JOIN costs USING (policy)
WHERE ($policy IS NULL OR policy = $policy)
ORDER BY policy
