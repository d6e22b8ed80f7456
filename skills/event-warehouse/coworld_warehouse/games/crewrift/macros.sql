CREATE MACRO crewrift_value(source, phase, fields) AS json_merge_patch(
    json_object('schema_version', 'crewrift-events/v1', 'source', source, 'confidence', 1.0, 'phase', phase),
    to_json(fields)
);

CREATE MACRO crewrift_interval(span, fields) AS crewrift_value('derived', 'Playing', struct_insert(
    fields, tick_start := span.tick_start, tick_end := span.tick_end, duration_ticks := span.tick_end - span.tick_start,
    last_observed_tick := span.last_observed_tick, ended_by := span.ended_by,
    boundary_precision := if(span.cadence = 1, 'exact', 'sampled')
));
