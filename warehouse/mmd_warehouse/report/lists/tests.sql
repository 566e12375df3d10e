-- The test of all rows. Where only segments alerted, that of the clearest one comes before it.
WITH shown AS (
    FROM permutation_tests WHERE check_id IN (SELECT unnest($checks)) AND (segment IS NULL OR alert)
    QUALIFY segment IS NULL OR row_number() OVER (
        PARTITION BY check_id ORDER BY alert DESC, segment IS NOT NULL, p_adjusted, statistic DESC, segment
    ) = 1
), joint AS (
    SELECT check_id AS id, segment AS part, list({
        role: role, estimator: estimator, mmd2: mmd2, standard_error: standard_error, n_reference: n_reference,
        n_current: n_current, kernel_id: kernel_id, family: family, bandwidth: bandwidth, kernel_feature: kernels.feature
    } ORDER BY role DESC) AS estimates
    FROM estimates LEFT JOIN kernels USING (kernel_id)
    WHERE estimates.feature IS NULL AND check_id IN (SELECT unnest($checks)) GROUP BY ALL
)
-- JavaScript would round a large seed.
SELECT shown.* REPLACE (CAST(seed AS VARCHAR) AS seed), coalesce(estimates, []) AS estimates
FROM shown LEFT JOIN joint ON id = check_id AND part IS NOT DISTINCT FROM segment
ORDER BY segment NULLS LAST
