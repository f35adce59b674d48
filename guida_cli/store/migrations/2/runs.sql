-- How often an item has been committed. Unlike `done`, it never goes down.
ALTER TABLE queues ADD COLUMN committed BIGINT NOT NULL DEFAULT 0;

-- Set once a run's own work has ended, and it only waits for the pools and dispatches that it started.
ALTER TABLE schedule_runs ADD COLUMN awaits_work BOOLEAN NOT NULL DEFAULT FALSE;

-- See Order in rules/jobs.py. planned_at is unique, so a run that makes up for a time has that in for_time.
ALTER TABLE schedule_runs ADD COLUMN for_time DOUBLE PRECISION;
ALTER TABLE schedule_runs ADD COLUMN clock DOUBLE PRECISION;
ALTER TABLE schedule_runs ADD COLUMN input TEXT;
ALTER TABLE schedule_runs ADD COLUMN resumes_id BIGINT;
ALTER TABLE schedule_runs ADD COLUMN parent_id BIGINT;
CREATE INDEX schedule_runs_steps ON schedule_runs (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX schedule_runs_made_up ON schedule_runs (for_time) WHERE for_time IS NOT NULL;

-- The queues and dispatches that a run answers for.
CREATE TABLE run_parts (
    run_id BIGINT NOT NULL REFERENCES schedule_runs ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (run_id, kind, name)
);

-- A pool's row now stays when its queue is worked again, for `guida report`.
ALTER TABLE pools ADD COLUMN started_at DOUBLE PRECISION;
ALTER TABLE pools ADD COLUMN ended_at DOUBLE PRECISION;     -- so far
ALTER TABLE pools ADD COLUMN is_replaced BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE queues ADD COLUMN pool TEXT;                    -- the config of a pool that a script has started

-- Up to where a scheduled task has answered for a queue's items.
CREATE TABLE queue_marks (
    name TEXT NOT NULL,
    queue TEXT NOT NULL,
    committed BIGINT NOT NULL,
    marked_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, queue)
);
