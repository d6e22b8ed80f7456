-- tick, slot, whether it is a major one, text, and the x and y of its place; in tick order
-- Nothing is known of this game, so its rarer kinds of event are taken for the major ones.
WITH lines AS (
    SELECT ts, slot, key, value, count(*) OVER (PARTITION BY key) AS alike, place
    FROM (SELECT *, row_number() OVER () AS place FROM stored.events WHERE episode_id = $id)
), worded AS (
    SELECT *, coalesce(
        array_to_string([
            field.key || ' ' || field.value
            FOR field IN map_entries(try_cast(try_cast(value AS JSON) AS MAP(VARCHAR, VARCHAR)))
            IF field.value NOT IN ('', '[]', '{}') AND NOT (field.key IN ('seat', 'slot') AND field.value = slot::VARCHAR)
        ], ', '),
        nullif(nullif(value, '{}'), 'null')
    ) AS fields
    FROM lines
)
SELECT
    ts, nullif(slot, -1), alike <= 5 OR alike <= 0.05 * count(*) OVER (),
    concat('seat ' || nullif(slot, -1) || ' ', key, ': ' || nullif(if(len(fields) > 300, fields[:300] || '…', fields), '')), NULL, NULL
FROM worded ORDER BY ts, place
