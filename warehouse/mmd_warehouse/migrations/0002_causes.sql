ALTER TABLE settings
    ADD COLUMN fit_id VARCHAR; -- Hash of the settings that decide the fitted reference.
ALTER TABLE settings
    ADD COLUMN test_id VARCHAR; -- Hash of the settings that decide only the test.
ALTER TABLE settings
    ADD COLUMN alert_id VARCHAR; -- Hash of the settings that decide only what alerts.
ALTER TABLE check_history
    ADD COLUMN decisions VARCHAR; -- JSON: the mutes and accepts that bore on the check; null if none did.
ALTER TABLE check_history
    ADD COLUMN recent_fingerprint VARCHAR; -- Hash of the earlier windows that the alert was judged against.

CREATE TABLE causes ( -- One row per reason that a check had to alert, for every revision.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    reason VARCHAR NOT NULL, -- One of the words of alert_reasons.
    feature VARCHAR, -- Name of the feature; null where the cause is about the rows as a whole.
    segment VARCHAR, -- Reads column=value; null means all rows.
    sentence VARCHAR NOT NULL, -- What was found; empty where another cause's sentence covers it.
    broken BOOLEAN NOT NULL, -- Whether it points to a broken feed, and not to a change of volume or mix.
    muted BOOLEAN NOT NULL -- Whether a mute kept it from alerting.
);
