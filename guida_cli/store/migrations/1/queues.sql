CREATE TABLE items (
    id {serial},
    queue TEXT NOT NULL,
    state TEXT NOT NULL,
    priority BIGINT NOT NULL,
    key TEXT,
    group_key TEXT NOT NULL,            -- empty when the item has no group
    attempts INTEGER NOT NULL DEFAULT 0,
    crashes INTEGER NOT NULL DEFAULT 0,
    max_retries INTEGER,                -- null leaves it to the pool
    enqueued_at DOUBLE PRECISION NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    last_attempt_at DOUBLE PRECISION,
    finished_at DOUBLE PRECISION,
    last_error TEXT,
    hold_reason TEXT,                   -- set when the item itself is held
    process_id TEXT,
    token BIGINT,                       -- the id of the task that last checked it out
    ledger_id TEXT,
    run_id TEXT,
    data TEXT NOT NULL
);
CREATE INDEX items_ready ON items (queue, group_key, priority DESC, id) WHERE state = 'ready';
CREATE INDEX items_delayed ON items (queue, due_at) WHERE state = 'delayed';
CREATE INDEX items_held ON items (queue, id) WHERE state = 'held';
CREATE INDEX items_running ON items (queue, id) WHERE state = 'running';
CREATE INDEX items_dead ON items (queue, id) WHERE state = 'dead';
CREATE UNIQUE INDEX items_key ON items (queue, key) WHERE key IS NOT NULL;

-- Running counts of items by state, so that status never counts rows.
CREATE TABLE queues (
    name TEXT PRIMARY KEY,
    paused BOOLEAN NOT NULL DEFAULT FALSE,
    -- Set if a script paused the queue: why, and the time of the sign-in that it was using.
    hold_reason TEXT,
    hold_signed_in_at DOUBLE PRECISION,
    ready BIGINT NOT NULL DEFAULT 0,
    delayed BIGINT NOT NULL DEFAULT 0,
    held BIGINT NOT NULL DEFAULT 0,
    running BIGINT NOT NULL DEFAULT 0,
    done BIGINT NOT NULL DEFAULT 0,
    dead BIGINT NOT NULL DEFAULT 0
);

-- A lane is one group's ready items. Checkouts choose lanes first, so a cooling group is skipped whole.
CREATE TABLE lanes (
    queue TEXT NOT NULL,
    group_key TEXT NOT NULL,
    ready BIGINT NOT NULL DEFAULT 0,
    head_id BIGINT,
    head_priority BIGINT,
    served_at DOUBLE PRECISION NOT NULL,
    cool_until DOUBLE PRECISION,
    PRIMARY KEY (queue, group_key)
);
CREATE INDEX lanes_by_age ON lanes (queue, head_priority DESC, head_id)
    WHERE head_id IS NOT NULL AND cool_until IS NULL;
CREATE INDEX lanes_by_turn ON lanes (queue, head_priority DESC, served_at, head_id)
    WHERE head_id IS NOT NULL AND cool_until IS NULL;
CREATE INDEX lanes_cooling ON lanes (queue, cool_until) WHERE cool_until IS NOT NULL;

CREATE TABLE group_holds (
    queue TEXT NOT NULL,
    group_key TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (queue, group_key)
);

CREATE TABLE imports (
    id {serial},
    queue TEXT NOT NULL,
    options TEXT NOT NULL,
    accepted BOOLEAN NOT NULL DEFAULT FALSE,
    waiting BIGINT NOT NULL DEFAULT 0,
    added BIGINT NOT NULL DEFAULT 0,
    touched_at DOUBLE PRECISION NOT NULL
);
CREATE TABLE import_chunks (
    id {serial},
    import_id BIGINT NOT NULL REFERENCES imports ON DELETE CASCADE,
    entries {bytes} NOT NULL
);
CREATE INDEX import_chunks_in_order ON import_chunks (import_id, id);
