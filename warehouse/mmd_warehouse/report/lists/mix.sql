-- The columns whose change of mix explains part of the change, the best first.
SELECT check_id, mix_column, description, share_reference, share_current, sentence
FROM mix_history WHERE check_id IN (SELECT unnest($checks)) ORDER BY rank
