-- The slices in which the change was confirmed to lie, the strongest first.
SELECT check_id, description, rows_current, rows_examined, share_current, share_reference,
    share_elsewhere, sentence
FROM slice_history WHERE check_id IN (SELECT unnest($checks)) ORDER BY rank
