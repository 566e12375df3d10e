CREATE TABLE source_versions ( -- One row per run, monitor and Delta or Iceberg table that the run read.
    run_id VARCHAR NOT NULL, -- Identifies the run.
    monitor VARCHAR NOT NULL, -- Name of the monitor.
    role VARCHAR NOT NULL, -- source, reference (a training set) or labels.
    version VARCHAR NOT NULL -- Delta's version number, or Iceberg's snapshot id, followed by the schema's id if that is newer.
);
