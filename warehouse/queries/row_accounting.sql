-- Where every row went: set aside for selection, used in the test, or unused.
SELECT monitor, window_label, segment, test.rows_current, set_aside_current, used_current, unused_current,
    test.rows_current = set_aside_current + used_current + unused_current
        AND test.rows_reference = set_aside_reference + used_reference + unused_reference AS adds_up
FROM checks JOIN permutation_tests AS test USING (check_id)
ORDER BY monitor, window_start, segment NULLS FIRST;
