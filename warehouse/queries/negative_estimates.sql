-- How often estimates are negative, and how far clipping them at zero would have raised the mean.
SELECT monitor, role, count(*) AS n_estimates, count(*) FILTER (WHERE estimates.mmd2 < 0) AS n_negative,
    avg(estimates.mmd2) AS mean, avg(greatest(estimates.mmd2, 0)) AS mean_if_clipped
FROM checks JOIN estimates USING (check_id)
WHERE segment IS NULL AND feature IS NULL
GROUP BY monitor, role
ORDER BY monitor, role;
