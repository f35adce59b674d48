-- How often an item has been committed. Unlike `done`, it never goes down.
ALTER TABLE queues ADD COLUMN committed BIGINT NOT NULL DEFAULT 0;

-- Set once a run's own work has ended, and it only waits for the pools and dispatches that it started.
ALTER TABLE schedule_runs ADD COLUMN awaits_work BOOLEAN NOT NULL DEFAULT FALSE;

-- Up to where a scheduled task has answered for a queue's items.
CREATE TABLE queue_marks (
    name TEXT NOT NULL,
    queue TEXT NOT NULL,
    committed BIGINT NOT NULL,
    marked_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (name, queue)
);

-- Each is added in the transaction of the event that caused it.
CREATE TABLE alerts (
    id {serial},
    raised_at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,               -- task or pool
    name TEXT NOT NULL,
    run_id BIGINT,
    text TEXT NOT NULL,
    logged BOOLEAN NOT NULL DEFAULT FALSE,
    process_id TEXT                     -- the process that is about to log it
);
CREATE INDEX alerts_unlogged ON alerts (id) WHERE NOT logged;
