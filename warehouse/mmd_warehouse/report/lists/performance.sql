-- The model's metrics over all rows, and those that dropped in a segment.
SELECT own.*, past_error, past_windows, count(*) OVER (PARTITION BY own.check_id) AS total
FROM (FROM performance_history WHERE check_id IN (SELECT unnest($checks)) AND (segment IS NULL OR dropped)) own
LEFT JOIN performance standing
    ON standing.check_id = own.check_id AND standing.metric = own.metric
    AND standing.segment IS NOT DISTINCT FROM own.segment
QUALIFY row_number() OVER (PARTITION BY own.check_id ORDER BY own.segment NULLS FIRST, own.metric) <= 20
ORDER BY own.segment NULLS FIRST, own.metric
