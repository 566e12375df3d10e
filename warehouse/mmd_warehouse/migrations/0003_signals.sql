CREATE TABLE signal_history ( -- One row per check, segment and signal that has or usually has rows, for every revision.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    feature VARCHAR, -- Name of the column; null where the signal is about whole rows.
    signal VARCHAR NOT NULL, -- What is counted, such as nulls, spike or duplicates. The page on signals lists them.
    value VARCHAR, -- The category, number, bound, time or other column that the signal is about.
    count BIGINT NOT NULL, -- Rows that the signal counts.
    n_rows BIGINT NOT NULL, -- Rows that it was counted among.
    share DOUBLE NOT NULL, -- count divided by n_rows.
    reference_share DOUBLE, -- The share in the reference's windows; for a hard rule, the share that it allows.
    recent_share DOUBLE, -- The share in the latest windows in which the feature did not alert.
    score DOUBLE, -- Signed deviations from the nearest of the usual shares; null where it was not judged.
    unusual BOOLEAN NOT NULL, -- Whether it is unusual against both the reference and recent windows, or breaks a rule.
    sentence VARCHAR -- What was found, in words; null unless it is unusual.
);
