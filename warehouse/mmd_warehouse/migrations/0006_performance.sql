CREATE TABLE performance_history ( -- One row per check, segment and metric of a monitor with a model, for every revision.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    metric VARCHAR NOT NULL, -- accuracy, precision, recall, f1 or roc_auc; for regression mae or rmse.
    estimated DOUBLE, -- The value expected from the scores and features, without the window's labels.
    lower DOUBLE, -- Lower end of the range that should hold the realised value in 95% of windows.
    upper DOUBLE, -- Upper end of that range.
    realised DOUBLE, -- The value on the rows that have a label; null until some do.
    n_labelled BIGINT NOT NULL, -- Scored rows that have a label.
    n_scored BIGINT NOT NULL, -- Rows that have the model's output.
    estimate_error DOUBLE, -- The estimate on the labelled rows alone, minus realised.
    usual DOUBLE, -- The realised value on the reference.
    estimated_threshold DOUBLE, -- An estimate worse than this is a drop; null where the metric is not judged.
    realised_threshold DOUBLE, -- The same for the realised value.
    dropped BOOLEAN NOT NULL, -- Whether the estimate or the realised value is unusually bad for this model.
    trusted BOOLEAN NOT NULL, -- False where the window lies outside what the reference covers, or a feed is broken.
    doubt VARCHAR -- Why the estimate cannot be trusted.
);

CREATE TABLE feature_harm_history ( -- One row per check, segment and feature of a monitor with a model, for every revision.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    segment VARCHAR, -- Reads column=value; null means all rows.
    feature VARCHAR NOT NULL, -- Name of the feature.
    metric VARCHAR NOT NULL, -- accuracy, or mae for regression.
    harm DOUBLE NOT NULL, -- Accuracy lost, or MAE gained, through this feature's change. Negative where the change helps.
    harm_rank INTEGER NOT NULL -- 1 for the most harmful feature of the check and segment.
);

ALTER TABLE check_history
    ADD COLUMN labels_due BOOLEAN; -- Whether the model's delay had passed with labels still missing; null without a delay.
