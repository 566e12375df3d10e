-- Tables only ever gain rows. The comment that ends a line becomes that table's or column's COMMENT.

CREATE TABLE warehouse_versions ( -- One row per migration applied to this file.
    format INTEGER NOT NULL, -- Number of the warehouse format.
    release VARCHAR NOT NULL, -- Release of mmd-monitor that applied it.
    applied_at TIMESTAMPTZ NOT NULL -- When it was applied.
);

CREATE TABLE journal_entries ( -- One row per journal entry folded in, so that none is folded twice.
    entry_id VARCHAR NOT NULL -- Name of the entry.
);

CREATE TABLE run_starts ( -- One row per run that began.
    run_id VARCHAR NOT NULL, -- Identifies a run.
    started_at TIMESTAMPTZ NOT NULL, -- When the run began.
    runner VARCHAR NOT NULL, -- direct, threads or dask.
    flow_run_id VARCHAR, -- Prefect's id of the flow run; null for a direct run.
    monitors VARCHAR[] NOT NULL, -- Monitors that the run covered.
    requested VARCHAR NOT NULL, -- The days asked for, or 'due'.
    versions VARCHAR NOT NULL -- JSON: versions of mmd-monitor, its method, Python and the numeric libraries.
);

CREATE TABLE run_ends ( -- One row per run that came to its end.
    run_id VARCHAR NOT NULL, -- Identifies a run.
    finished_at TIMESTAMPTZ NOT NULL, -- When the run ended.
    n_recorded INTEGER NOT NULL, -- Revisions that the run added.
    n_unchanged INTEGER NOT NULL, -- Windows that matched their latest revision.
    n_failed INTEGER NOT NULL -- Windows and whole monitors that failed.
);

CREATE TABLE run_errors ( -- One row per monitor that a run could not start on.
    run_id VARCHAR NOT NULL, -- Identifies a run.
    monitor VARCHAR NOT NULL, -- Name of the monitor.
    recorded_at TIMESTAMPTZ NOT NULL, -- When the row was recorded.
    error VARCHAR NOT NULL -- What went wrong.
);

CREATE TABLE settings ( -- One row per distinct set of settings that affect results.
    settings_id VARCHAR NOT NULL, -- Hash of the settings that affect results.
    settings VARCHAR NOT NULL -- JSON: those settings, with every default filled in.
);

CREATE TABLE encodings ( -- One row per fitted encoding: how values become the points that kernels see.
    encoding_id VARCHAR NOT NULL, -- Hash of a fitted encoding and its candidate kernels.
    definition VARCHAR NOT NULL -- JSON: level edges, positions, category hashes, bandwidths and the split's cutoff.
);

CREATE TABLE kernels ( -- One row per kernel that an estimate or a candidate names.
    kernel_id VARCHAR NOT NULL, -- Identifies a kernel together with the encoding that it works on.
    encoding_id VARCHAR NOT NULL, -- Hash of a fitted encoding and its candidate kernels.
    feature VARCHAR, -- Name of the feature; null means all features jointly.
    family VARCHAR NOT NULL, -- gaussian, laplace, linear, match (1 for equal categories, else 0), rare_match or normal_scores.
    bandwidth DOUBLE, -- Bandwidth, in encoded units unless scaling is none; null for a family that has none.
    scaling VARCHAR NOT NULL -- auto: standardised values for all features jointly, ranks for one feature. none: the values as they are.
);

CREATE TABLE check_history ( -- One row per monitor, window and revision, failed attempts included.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    monitor VARCHAR NOT NULL, -- Name of the monitor.
    window_label VARCHAR NOT NULL, -- The window in the monitor's zone: 2013-02-08, 2013-W06, 2013-02 or 2013-02-08T05-05:00.
    window_size VARCHAR NOT NULL, -- hour, day, week or month.
    window_start TIMESTAMPTZ NOT NULL, -- First instant of the window.
    window_end TIMESTAMPTZ NOT NULL, -- First instant after the window.
    window_date DATE NOT NULL, -- The window's first day in the monitor's zone.
    timezone VARCHAR NOT NULL, -- The monitor's time zone.
    revision INTEGER NOT NULL, -- 1 for a window's first check, then counting up.
    cause VARCHAR NOT NULL, -- first_check, data_changed, reference_changed, settings_changed, method_changed, window_closed, retry, forced or failure; several are joined by commas.
    status VARCHAR NOT NULL, -- drift, no_drift_detected, insufficient_data, no_data or failed.
    alert BOOLEAN NOT NULL, -- Whether someone should be told. Separate from status.
    alert_reasons VARCHAR[] NOT NULL, -- Any of unusual_drift, no_data, insufficient_data, rows_collapsed, rows_surged, column_vanished, column_retyped and failed.
    message VARCHAR NOT NULL, -- What happened, in a sentence.
    warnings VARCHAR[] NOT NULL, -- Doubts about assumptions, and notes such as new columns.
    mmd2 DOUBLE, -- The signed trend estimate over all rows and features. Often negative, never clipped.
    standard_error DOUBLE, -- Standard error of mmd2.
    p_value DOUBLE, -- Permutation p-value of the whole check, over all kernels, features and segments.
    alpha DOUBLE NOT NULL, -- The level at which p-values are judged.
    usual_mmd2 DOUBLE, -- The trend estimate of a usual reference window; null where none was learned.
    alert_threshold DOUBLE, -- A significant trend estimate above this alerts.
    alert_basis VARCHAR, -- How alert_threshold was set.
    n_reference BIGINT, -- Reference rows in the estimate.
    n_current BIGINT, -- Current rows in the estimate.
    rows_reference BIGINT, -- Reference rows in the source.
    rows_current BIGINT, -- Current rows in the source.
    usual_rows DOUBLE, -- Rows in a usual reference window; null where none was learned.
    method VARCHAR, -- exact, or sketch where random features stand in for the kernel.
    window_closed BOOLEAN NOT NULL, -- Whether the window had ended when it was checked.
    reference_fingerprint VARCHAR, -- Hash of the reference's monitored values, whatever their order or files.
    current_fingerprint VARCHAR, -- The same for the window.
    settings_id VARCHAR NOT NULL, -- Hash of the settings that affect results.
    encoding_id VARCHAR, -- Hash of a fitted encoding and its candidate kernels.
    method_version INTEGER NOT NULL, -- Goes up when a release changes the numbers.
    run_id VARCHAR NOT NULL, -- Identifies a run.
    recorded_at TIMESTAMPTZ NOT NULL -- When the row was recorded.
);

CREATE TABLE estimates ( -- One row per estimate ever recorded.
    estimate_id VARCHAR NOT NULL, -- Identifies an estimate.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment_column VARCHAR, -- The column that defines the segment.
    segment VARCHAR, -- Reads column=value; null means all rows.
    feature VARCHAR, -- Name of the feature; null means all features jointly.
    role VARCHAR NOT NULL, -- test: calibration rows, this window's kernel. trend: the reference's kernel, comparable across windows.
    estimator VARCHAR NOT NULL, -- unbiased, unbiased_between_units (pairs within a cluster or block left out) or paired.
    method VARCHAR NOT NULL, -- exact, or sketch where random features stand in for the kernel.
    kernel_id VARCHAR NOT NULL, -- Identifies a kernel together with the encoding that it works on.
    mmd2 DOUBLE NOT NULL, -- The signed estimate of MMD squared. Often negative, never clipped.
    standard_error DOUBLE, -- Standard error of mmd2.
    n_reference BIGINT NOT NULL, -- Reference rows in the estimate.
    n_current BIGINT NOT NULL, -- Current rows in the estimate.
    weighting VARCHAR NOT NULL, -- size for mn/(m+n), rows for n, or equal.
    weight DOUBLE NOT NULL -- Weight in an aggregate, from the sample sizes alone.
);

CREATE TABLE permutation_tests ( -- One row per check and segment: how the rows were split and permuted.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    status VARCHAR NOT NULL, -- drift, no_drift_detected, insufficient_data or no_data.
    reason VARCHAR, -- Why no test was run.
    rows_reference BIGINT NOT NULL, -- Reference rows in the source.
    rows_current BIGINT NOT NULL, -- Current rows in the source.
    set_aside_reference BIGINT NOT NULL, -- Reference rows set aside for selection.
    set_aside_current BIGINT NOT NULL, -- Current rows set aside for selection.
    used_reference BIGINT NOT NULL, -- Reference calibration rows: those in the test estimate.
    used_current BIGINT NOT NULL, -- Current calibration rows.
    unused_reference BIGINT NOT NULL, -- Reference rows read but in no statistic; 0 whenever a test ran.
    unused_current BIGINT NOT NULL, -- The same for current rows.
    selection VARCHAR, -- split, fused, or fixed where nothing was selected.
    selection_fraction DOUBLE, -- Share of each side set aside.
    seed BIGINT, -- The config's seed.
    scheme VARCHAR, -- What was permuted: rows, clusters, time_blocks, pairs or clusters_and_pairs.
    assumption VARCHAR, -- What must hold for the p-value to be valid.
    block_rows INTEGER, -- Rows in a time block, where blocks are counted in rows.
    units_per_bin BIGINT, -- Units (rows, clusters or blocks) that move together as one bin.
    bins_reference INTEGER, -- Reference bins whose labels move.
    bins_current INTEGER, -- Current bins whose labels move.
    permutations INTEGER, -- Number of random relabellings.
    statistic DOUBLE, -- The observed evidence, combined over kernels and features.
    statistic_threshold DOUBLE, -- The 1 - alpha quantile of its permuted values.
    statistic_quantiles DOUBLE[], -- Its permuted values at 0, 5, 25, 50, 75, 90, 95, 99 and 100%.
    statistic_histogram INTEGER[], -- Counts of its permuted values in equal steps from the least to the greatest.
    p_value DOUBLE, -- Permutation p-value of statistic, for this segment alone.
    p_adjusted DOUBLE, -- The same within the one false-alarm budget over features and segments.
    null_threshold DOUBLE, -- The 1 - alpha quantile of the permuted test estimates.
    null_quantiles DOUBLE[], -- Permuted test estimates at 0, 5, 25, 50, 75, 90, 95, 99 and 100%.
    null_histogram INTEGER[], -- Counts of permuted test estimates in equal steps from the least to the greatest.
    usual_mmd2 DOUBLE, -- The trend estimate of a usual reference window; null where none was learned.
    alert_threshold DOUBLE, -- A significant trend estimate above this alerts.
    alert_basis VARCHAR, -- How alert_threshold was set.
    alert BOOLEAN NOT NULL -- Whether this segment, jointly or in a feature, is significant and beyond its usual level.
);

CREATE TABLE kernel_candidates ( -- One row per check, segment and kernel that took part in the test.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    feature VARCHAR, -- Name of the feature; null means all features jointly.
    kernel_id VARCHAR NOT NULL, -- Identifies a kernel together with the encoding that it works on.
    score DOUBLE, -- U over its null standard deviation, on the selection rows (all rows when nothing is set aside).
    selected BOOLEAN NOT NULL -- Whether the test estimate uses this kernel.
);

CREATE TABLE feature_history ( -- One row per check, segment and feature, for every revision.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    feature VARCHAR NOT NULL, -- Name of the feature.
    mmd2 DOUBLE NOT NULL, -- The feature's signed trend estimate.
    standard_error DOUBLE, -- Standard error of mmd2.
    p_value DOUBLE NOT NULL, -- Permutation p-value of this feature alone.
    p_adjusted DOUBLE NOT NULL, -- The same within the one false-alarm budget over features and segments.
    drifted BOOLEAN NOT NULL, -- Whether p_adjusted is at most alpha.
    rank INTEGER NOT NULL, -- 1 for the most changed feature of the check and segment.
    usual_mmd2 DOUBLE, -- The trend estimate of a usual reference window; null where none was learned.
    alert_threshold DOUBLE NOT NULL, -- A significant trend estimate above this alerts.
    alert BOOLEAN NOT NULL, -- Whether the feature is significant and beyond its usual level.
    change VARCHAR -- What changed, in a few words; null unless the feature drifted.
);

CREATE TABLE feature_profiles ( -- One row per check and feature, over all rows: what the two sides look like.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    feature VARCHAR NOT NULL, -- Name of the feature.
    kind VARCHAR NOT NULL, -- number, category or embedding. An embedding is described by its Euclidean length.
    null_rate_reference DOUBLE NOT NULL, -- Share of reference values that are null or NaN.
    null_rate_current DOUBLE NOT NULL, -- Share of current values that are null or NaN.
    nan_count_reference BIGINT NOT NULL, -- Reference values that are NaN.
    nan_count_current BIGINT NOT NULL, -- Current values that are NaN.
    infinite_count_reference BIGINT NOT NULL, -- Reference values that are infinite.
    infinite_count_current BIGINT NOT NULL, -- Current values that are infinite.
    quantiles_reference DOUBLE[], -- Finite reference values at 1, 5, 25, 50, 75, 95 and 99%.
    quantiles_current DOUBLE[], -- Finite current values at 1, 5, 25, 50, 75, 95 and 99%.
    top_categories VARCHAR[], -- The commonest current categories, at most 10.
    top_category_shares DOUBLE[], -- Their shares of the current rows.
    new_categories VARCHAR[], -- The commonest current categories that the reference lacks, at most 10.
    gained VARCHAR, -- The range or category where the witness function is highest, in words.
    gained_from DOUBLE, -- Lower end of that range; null if it is open, a category or the nulls.
    gained_below DOUBLE, -- Upper end of that range, itself left out.
    gained_share_reference DOUBLE, -- Share of reference rows there.
    gained_share_current DOUBLE, -- Share of current rows there.
    lost VARCHAR, -- The range or category where the witness function is lowest, in words.
    lost_from DOUBLE, -- Lower end of that range; null if it is open, a category or the nulls.
    lost_below DOUBLE, -- Upper end of that range, itself left out.
    lost_share_reference DOUBLE, -- Share of reference rows there.
    lost_share_current DOUBLE, -- Share of current rows there.
    histogram_labels VARCHAR[] NOT NULL, -- Ranges in rising order, or categories; then nulls, if any.
    histogram_reference FLOAT[] NOT NULL, -- Share of reference rows under each label.
    histogram_current FLOAT[] NOT NULL -- Share of current rows under each label.
);

CREATE TABLE notifications ( -- One row per incident start or recovery that was announced.
    notification_id VARCHAR NOT NULL, -- Identifies a notification.
    monitor VARCHAR NOT NULL, -- Name of the monitor.
    kind VARCHAR NOT NULL, -- started or recovered.
    incident_start TIMESTAMPTZ NOT NULL, -- Start of the incident's first window when it was announced.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    title VARCHAR NOT NULL, -- Subject of the message.
    body VARCHAR NOT NULL, -- Text of the message.
    targets VARCHAR[] NOT NULL, -- Names of the environment variables that hold the URLs. Never the URLs.
    sequence INTEGER NOT NULL, -- 1 for a monitor's first notification, then counting up.
    recorded_at TIMESTAMPTZ NOT NULL -- When the row was recorded.
);

CREATE TABLE deliveries ( -- One row per attempt to deliver a notification to a target.
    notification_id VARCHAR NOT NULL, -- Identifies a notification.
    target VARCHAR NOT NULL, -- Name of the environment variable that holds the URL.
    attempted_at TIMESTAMPTZ NOT NULL, -- When delivery was tried.
    delivered BOOLEAN NOT NULL, -- Whether the service accepted it.
    error VARCHAR -- Why not, without the URL.
);
