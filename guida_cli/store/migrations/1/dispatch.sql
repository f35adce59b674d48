CREATE TABLE dispatches (
    id TEXT PRIMARY KEY,
    dispatcher TEXT NOT NULL,
    config TEXT NOT NULL,               -- JSON, as it was at the start
    state TEXT NOT NULL,
    reason TEXT,
    process_id TEXT,                    -- whoever is launching its children
    correlation_id TEXT,
    block INTEGER NOT NULL,
    base_rate DOUBLE PRECISION NOT NULL,
    percent INTEGER NOT NULL,
    percent_limit INTEGER,
    paused_by TEXT,
    pause_until DOUBLE PRECISION,
    total BIGINT NOT NULL DEFAULT 0,
    launched BIGINT NOT NULL DEFAULT 0,
    succeeded BIGINT NOT NULL DEFAULT 0,
    failed BIGINT NOT NULL DEFAULT 0,
    unknown BIGINT NOT NULL DEFAULT 0,
    started_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION
);
CREATE UNIQUE INDEX dispatches_open ON dispatches (dispatcher) WHERE finished_at IS NULL;

-- A record's row goes when its child succeeds.
CREATE TABLE dispatch_records (
    dispatch_id TEXT NOT NULL,
    number BIGINT NOT NULL,
    state TEXT NOT NULL,                -- waiting, running, failed or unknown
    data TEXT NOT NULL,
    task_id BIGINT,
    error TEXT,
    PRIMARY KEY (dispatch_id, number)
);
CREATE INDEX dispatch_records_by_state ON dispatch_records (dispatch_id, state, number);

-- A row is a tick's observation, or a decision with its rule.
CREATE TABLE dispatch_ticks (
    id {serial},
    dispatch_id TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    percent INTEGER NOT NULL,
    observation TEXT,                   -- JSON
    rule TEXT,
    reason TEXT
);
CREATE INDEX dispatch_ticks_in_order ON dispatch_ticks (dispatch_id, id);

CREATE TABLE dispatch_profiles (dispatcher TEXT PRIMARY KEY, profile TEXT NOT NULL);

-- Only hosts that have refused or gone down lately.
CREATE TABLE hosts (
    host TEXT PRIMARY KEY,
    closed_until DOUBLE PRECISION NOT NULL,
    rate DOUBLE PRECISION,
    outage TEXT,
    process_id TEXT NOT NULL,
    changed_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX hosts_by_change ON hosts (changed_at);

CREATE TABLE server_claims (
    server TEXT NOT NULL,
    process_id TEXT NOT NULL,
    held INTEGER NOT NULL,
    wanted INTEGER NOT NULL,
    served_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (server, process_id)
);
