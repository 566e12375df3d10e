-- Recompute every aggregate from its raw estimates, negative ones included.
SELECT aggregate_id, monitor, scope, period_start, stored.mmd2, recomputed.mmd2 AS recomputed,
    stored.mmd2 = recomputed.mmd2 AND stored.n_parts = recomputed.n_parts
        AND stored.n_negative = recomputed.n_negative AS matches
FROM aggregates AS stored
FULL JOIN (
    SELECT aggregate_id, count(*) AS n_parts, count(*) FILTER (WHERE estimates.mmd2 < 0) AS n_negative,
        sum(parts.weight * estimates.mmd2 ORDER BY estimate_id) / sum(parts.weight ORDER BY estimate_id) AS mmd2
    FROM aggregate_parts AS parts JOIN estimates USING (estimate_id)
    GROUP BY aggregate_id
) AS recomputed USING (aggregate_id)
ORDER BY monitor, period_start, scope, aggregate_id;
