CREATE TABLE tasks (
    id {serial},
    channel TEXT NOT NULL,
    name TEXT NOT NULL,                 -- the queue, or whatever else the task runs for
    script TEXT NOT NULL,
    status TEXT NOT NULL,
    item_id BIGINT,
    correlation_id TEXT,
    process_id TEXT NOT NULL,
    cancel_requested BOOLEAN NOT NULL DEFAULT FALSE,
    started_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION,
    error TEXT,
    warning TEXT
);
CREATE INDEX tasks_running ON tasks (item_id) WHERE status = 'running';
CREATE INDEX tasks_errors ON tasks (item_id) WHERE error IS NOT NULL;

CREATE TABLE task_logs (
    task_id BIGINT NOT NULL REFERENCES tasks ON DELETE CASCADE,
    number INTEGER NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (task_id, number)
);

CREATE TABLE snapshots (
    task_id BIGINT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    url TEXT NOT NULL,
    html {bytes} NOT NULL,              -- UTF-8, compressed with zlib
    screenshot {bytes}
);
