CREATE TABLE ledger_runs (
    id TEXT PRIMARY KEY,
    workflow TEXT NOT NULL,
    status TEXT,                        -- null when it follows from the run's items
    source TEXT,
    metadata TEXT,
    error TEXT,
    hold_reason TEXT,
    started_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION
);

CREATE TABLE ledger_items (
    position {serial},
    id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    item_key TEXT NOT NULL,
    run_id TEXT,
    stage TEXT,
    state TEXT NOT NULL,
    priority BIGINT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    max_attempts INTEGER,
    metadata TEXT,
    last_error TEXT,
    queue_item_id BIGINT,               -- the one queue item whose verdicts move this item
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX ledger_items_by_run ON ledger_items (run_id, state);

CREATE TABLE ledger_events (
    id {serial},
    item_id TEXT NOT NULL,
    event_type TEXT NOT NULL,
    message TEXT,
    data TEXT,
    idempotency_key TEXT,
    at DOUBLE PRECISION NOT NULL
);
CREATE INDEX ledger_events_by_item ON ledger_events (item_id, id);
CREATE UNIQUE INDEX ledger_events_once ON ledger_events (item_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

CREATE TABLE ledger_artifacts (
    id {serial},
    item_id TEXT NOT NULL,
    identity TEXT NOT NULL,             -- the kind and the ref, short enough to index
    kind TEXT NOT NULL,
    ref TEXT NOT NULL,
    metadata TEXT,
    at DOUBLE PRECISION NOT NULL,
    UNIQUE (item_id, identity)
);
