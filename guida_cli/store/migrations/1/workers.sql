-- One lease covers everything that a process has checked out.
CREATE TABLE processes (
    id TEXT PRIMARY KEY,
    host TEXT NOT NULL,
    pid BIGINT NOT NULL,
    lease_until DOUBLE PRECISION NOT NULL
);

CREATE TABLE pools (
    id {serial},
    process_id TEXT NOT NULL,
    queue TEXT NOT NULL,
    script TEXT NOT NULL,
    concurrency INTEGER NOT NULL,
    throttle DOUBLE PRECISION NOT NULL,
    state TEXT NOT NULL,                -- running, stopping or stopped
    processed BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    retried BIGINT NOT NULL DEFAULT 0,
    throughput DOUBLE PRECISION NOT NULL DEFAULT 0,
    waiting_reason TEXT
);
