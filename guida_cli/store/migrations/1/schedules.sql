-- The plan of each task. Every planned time before next_at has a row in schedule_runs that accounts for it.
CREATE TABLE schedules (
    name TEXT PRIMARY KEY,
    enabled BOOLEAN NOT NULL DEFAULT TRUE,
    rule TEXT NOT NULL DEFAULT '',      -- the timing that next_at was planned from
    days TEXT NOT NULL DEFAULT '',      -- and its zone and days off
    next_at DOUBLE PRECISION,
    as_of DOUBLE PRECISION NOT NULL     -- what the clock said when the row was written
);
CREATE INDEX schedules_next ON schedules (next_at) WHERE enabled;

CREATE TABLE schedule_runs (
    id {serial},
    name TEXT NOT NULL,
    planned_at DOUBLE PRECISION,        -- none for a run on demand
    status TEXT NOT NULL,
    process_id TEXT,                    -- none for a queued run that any scheduler may start
    started_at DOUBLE PRECISION,
    finished_at DOUBLE PRECISION,
    attempts INTEGER NOT NULL DEFAULT 0,
    task_id BIGINT,
    reason TEXT,
    total BIGINT,
    succeeded BIGINT,
    failed BIGINT,
    UNIQUE (name, planned_at)
);
CREATE INDEX schedule_runs_history ON schedule_runs (name, id);
CREATE INDEX schedule_runs_unfinished ON schedule_runs (id) WHERE status IN ('running', 'queued');

CREATE TABLE batch_failures (
    run_id BIGINT NOT NULL REFERENCES schedule_runs ON DELETE CASCADE,
    number BIGINT NOT NULL,
    task_id BIGINT NOT NULL,
    error TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);
