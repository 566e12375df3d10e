-- How the rows fall over each pair of features that alerted.
FROM pair_profiles WHERE check_id IN (SELECT unnest($checks))
QUALIFY row_number() OVER (PARTITION BY check_id ORDER BY segment NULLS FIRST, feature, partner) <= 3
ORDER BY segment NULLS FIRST, feature, partner
