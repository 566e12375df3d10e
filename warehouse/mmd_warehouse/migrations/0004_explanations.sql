CREATE TABLE finding_history ( -- One row per finding of an alerting check: related causes, told once.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    rank INTEGER NOT NULL, -- Place among the check's findings, from 1. The message holds the first few.
    segment VARCHAR, -- Reads column=value; null means all rows.
    features VARCHAR[] NOT NULL, -- The features that it is about; none if it is about whole rows.
    sentence VARCHAR NOT NULL -- The finding in words.
);

CREATE TABLE slice_history ( -- One row per slice in which an alerting check's change was confirmed to lie.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    rank INTEGER NOT NULL, -- Place among the check's slices, from 1 for the strongest.
    description VARCHAR NOT NULL, -- The slice's conditions in words.
    conditions VARCHAR NOT NULL, -- The same as JSON: for each column a value, or from and through.
    features VARCHAR[] NOT NULL, -- The features that changed in it, the clearest first.
    symptom VARCHAR NOT NULL, -- What its rows show, in words.
    rows_current BIGINT NOT NULL, -- Current rows in the slice, among rows_examined.
    rows_examined BIGINT NOT NULL, -- Current rows that were looked at: all, or a uniform sample of a large window.
    share_current DOUBLE NOT NULL, -- Share of the slice's current rows that show the symptom.
    share_reference DOUBLE, -- The same in the reference; null if it has no rows in the slice.
    share_elsewhere DOUBLE NOT NULL, -- The same in the current rows outside the slice.
    p_value DOUBLE NOT NULL, -- From rows that had no part in finding the slice, corrected for the slices tried.
    sentence VARCHAR NOT NULL -- All of this in words.
);

CREATE TABLE mix_history ( -- One row per column whose change of mix explains part of an alerting check's change.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    rank INTEGER NOT NULL, -- Place among the check's columns, from 1 for the best.
    mix_column VARCHAR NOT NULL, -- The column whose groups have other shares than in the reference.
    explained DOUBLE NOT NULL, -- 1 - mmd2_reweighted / mmd2, and at most 1.
    mmd2 DOUBLE NOT NULL, -- The signed estimates of the features that changed, summed.
    mmd2_reweighted DOUBLE NOT NULL, -- The same once the reference has the window's shares of the column. Often negative.
    description VARCHAR NOT NULL, -- The group whose share moved most, in words.
    share_reference DOUBLE NOT NULL, -- That group's share of the reference's rows.
    share_current DOUBLE NOT NULL, -- That group's share of the current rows.
    sentence VARCHAR NOT NULL -- All of this in words.
);

CREATE TABLE segment_profiles ( -- One row per feature that alerts in a segment: what the segment's two sides look like.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR NOT NULL, -- Reads column=value.
    feature VARCHAR NOT NULL, -- Name of the feature.
    kind VARCHAR NOT NULL, -- number, category or embedding. An embedding is described by its Euclidean length.
    null_rate_reference DOUBLE NOT NULL, -- Share of the segment's reference values that are null or NaN.
    null_rate_current DOUBLE NOT NULL, -- Share of the segment's current values that are null or NaN.
    quantiles_reference DOUBLE[], -- Finite reference values at 1, 5, 25, 50, 75, 95 and 99%.
    quantiles_current DOUBLE[], -- Finite current values at 1, 5, 25, 50, 75, 95 and 99%.
    top_categories VARCHAR[], -- The commonest current categories, at most 10.
    top_category_shares DOUBLE[], -- Their shares of the segment's current rows.
    new_categories VARCHAR[], -- The commonest current categories that the whole reference lacks, at most 10.
    gained VARCHAR, -- The range or category where the witness function is highest, in words.
    gained_share_reference DOUBLE, -- Share of the segment's reference rows there.
    gained_share_current DOUBLE, -- Share of the segment's current rows there.
    lost VARCHAR, -- The range or category where the witness function is lowest, in words.
    lost_share_reference DOUBLE, -- Share of the segment's reference rows there.
    lost_share_current DOUBLE, -- Share of the segment's current rows there.
    histogram_labels VARCHAR[] NOT NULL, -- Ranges in rising order, or categories; then nulls, if any.
    histogram_reference FLOAT[] NOT NULL, -- Share of the segment's reference rows under each label.
    histogram_current FLOAT[] NOT NULL -- Share of the segment's current rows under each label.
);

CREATE TABLE pair_profiles ( -- One row per pair of features that alerts: how the rows fall over both at once.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    feature VARCHAR NOT NULL, -- The feature along the grid's rows.
    partner VARCHAR NOT NULL, -- The feature along the grid's columns.
    feature_labels VARCHAR[] NOT NULL, -- The grid's rows: ranges in rising order, or categories; then nulls, if any.
    partner_labels VARCHAR[] NOT NULL, -- The grid's columns, likewise.
    shares_reference FLOAT[] NOT NULL, -- Share of reference rows in each cell, one row of the grid after another.
    shares_current FLOAT[] NOT NULL -- Share of current rows in each cell, likewise.
);

ALTER TABLE feature_profiles
    ADD COLUMN fault VARCHAR; -- vanished or retyped, where that happened to the column. Its values then count as null.
ALTER TABLE feature_profiles
    ADD COLUMN type_reference VARCHAR; -- The type that a column with a fault has in the reference.
ALTER TABLE feature_profiles
    ADD COLUMN type_current VARCHAR; -- The type that a retyped column has in the window.
