CREATE TABLE incident_checks ( -- One row per incident and alerting check. It ties the check's window to the incident for good.
    incident_id VARCHAR NOT NULL, -- Identifies an incident. No rerun, backfill or edit of the config changes it.
    check_id VARCHAR NOT NULL, -- Identifies one revision of one window's check.
    track VARCHAR NOT NULL, -- data, or labels for what only a model's labels show. They come later, so they have incidents of their own.
    heard BOOLEAN NOT NULL -- Whether its causes count as told. False for a revision or backfill of an older window.
);

CREATE TABLE incident_ends ( -- One row per end of an incident. One that opens again gets another.
    incident_id VARCHAR NOT NULL, -- Identifies an incident. No rerun, backfill or edit of the config changes it.
    last_check_id VARCHAR NOT NULL, -- The last alerting check of the incident.
    quiet_check_id VARCHAR, -- The quiet check that ended it; null if the window's size changed.
    outcome VARCHAR NOT NULL -- recovered, or why it ended otherwise: muted, accepted, settings_changed, reference_changed or method_changed.
);

CREATE TABLE decision_history ( -- One row per acknowledge, mute, unmute or accept.
    decision_id VARCHAR NOT NULL, -- Identifies a decision.
    monitor VARCHAR NOT NULL, -- Name of the monitor.
    kind VARCHAR NOT NULL, -- acknowledge, mute, unmute or accept.
    feature VARCHAR, -- Name of the feature; null means the whole monitor.
    since DATE, -- First day of the windows that it applies to; for an acknowledge, the incident's first day.
    until DATE, -- Last day of a mute or an unmute.
    reason VARCHAR, -- Why, in the words of whoever decided.
    incident_id VARCHAR, -- The incident that an acknowledge answers.
    decided_by VARCHAR NOT NULL, -- Who decided: their login name, unless they gave another.
    decided_at TIMESTAMPTZ NOT NULL -- When.
);

ALTER TABLE check_history
    ADD COLUMN excused BOOLEAN; -- Whether a cause was let pass, as on a holiday. Such a window ends no incident.
ALTER TABLE notifications
    ADD COLUMN incident_id VARCHAR; -- The incident that the message is about.
ALTER TABLE notifications
    ADD COLUMN details VARCHAR; -- JSON: the fields that a webhook gets beside the text.

-- Earlier incidents keep the ids that they were shown under: that of their first check.
INSERT INTO incident_checks
WITH standing AS (
    SELECT * FROM check_history
    QUALIFY row_number() OVER (PARTITION BY monitor, window_label ORDER BY status = 'failed', revision DESC) = 1
), numbered AS (
    SELECT *, count(*) FILTER (WHERE NOT alert) OVER (PARTITION BY monitor, window_size ORDER BY window_start) AS quiet
    FROM standing
)
SELECT first_value(check_id) OVER (PARTITION BY monitor, window_size, quiet ORDER BY window_start), check_id, 'data', true
FROM numbered WHERE alert;
