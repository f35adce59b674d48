-- Each is added in the transaction of the event that caused it.
CREATE TABLE alerts (
    id {serial},
    raised_at DOUBLE PRECISION NOT NULL,
    kind TEXT NOT NULL,
    events TEXT NOT NULL,               -- its kind, and what else a notifier's `on` may know it by
    source TEXT NOT NULL,
    name TEXT NOT NULL,
    run_id BIGINT,
    text TEXT NOT NULL,
    advice TEXT NOT NULL,               -- JSON
    logged BOOLEAN NOT NULL,
    process_id TEXT,                    -- the process that is about to log it
    is_open BOOLEAN NOT NULL,           -- no recovery has followed
    is_routed BOOLEAN NOT NULL DEFAULT FALSE,
    mark BIGINT                         -- for a pool that is held or has stopped, its queue's commits by then
);
CREATE INDEX alerts_unlogged ON alerts (id) WHERE NOT logged;
CREATE INDEX alerts_open ON alerts (source, name) WHERE is_open;
CREATE INDEX alerts_unrouted ON alerts (id) WHERE NOT is_routed;

-- Queues whose new dead letters no alert has told of yet.
CREATE TABLE new_dead_letters (queue TEXT PRIMARY KEY, since DOUBLE PRECISION NOT NULL);

-- An alert on its way to a notifier. The row goes once it has arrived.
CREATE TABLE deliveries (
    alert_id BIGINT NOT NULL REFERENCES alerts ON DELETE CASCADE,
    notifier TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due_at DOUBLE PRECISION NOT NULL,
    error TEXT,
    process_id TEXT,                    -- the process that is sending it
    PRIMARY KEY (alert_id, notifier)
);
