-- Every record is an item. See store/work/states.py. store/format_3.py moves the old tables' rows here.
ALTER TABLE items ADD COLUMN fate TEXT;
ALTER TABLE items ADD COLUMN sent TEXT;             -- on disk before an effect leaves that is not safe to repeat
ALTER TABLE items ADD COLUMN had_effect BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE items ADD COLUMN resolved_at DOUBLE PRECISION;
ALTER TABLE items ADD COLUMN value TEXT;            -- what its script returned
UPDATE items SET fate = 'failed' WHERE state = 'dead';
UPDATE items SET fate = 'failed' WHERE state = 'superseded';

-- Only a list's records have these.
ALTER TABLE items ADD COLUMN number BIGINT;
ALTER TABLE items ADD COLUMN record_key TEXT;       -- unlike `key`, a batch may have it twice
ALTER TABLE items ADD COLUMN whole TEXT;            -- the record before the map
ALTER TABLE items ADD COLUMN origin TEXT;
CREATE INDEX items_of_list ON items (queue, number) WHERE number IS NOT NULL;
CREATE INDEX items_record_key ON items (record_key) WHERE record_key IS NOT NULL;
CREATE INDEX items_unknown ON items (record_key, queue) WHERE state = 'dead' AND fate = 'unknown';
CREATE INDEX items_blocked ON items (queue) WHERE fate = 'blocked';

-- Finished items are counted by their fate too.
ALTER TABLE queues ADD COLUMN rejected BIGINT NOT NULL DEFAULT 0;
ALTER TABLE queues ADD COLUMN unknown BIGINT NOT NULL DEFAULT 0;
ALTER TABLE queues ADD COLUMN skipped BIGINT NOT NULL DEFAULT 0;
ALTER TABLE schedule_runs ADD COLUMN rejected BIGINT;
ALTER TABLE schedule_runs ADD COLUMN unknown BIGINT;
ALTER TABLE schedule_runs ADD COLUMN skipped BIGINT;

-- The records of one dispatch, or of one run of a batch. See store/work/lists.py.
CREATE TABLE lists (
    id TEXT PRIMARY KEY,
    queue TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    is_keyed BOOLEAN NOT NULL,
    terms TEXT NOT NULL,
    total BIGINT NOT NULL DEFAULT 0,
    created_at DOUBLE PRECISION NOT NULL,
    is_pruned BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX lists_by_name ON lists (kind, name);
CREATE INDEX lists_to_prune ON lists (created_at) WHERE NOT is_pruned;

-- The keys that have succeeded, for each dispatcher and batch. See store/work/sent_keys.py.
CREATE TABLE sent_keys (
    sender TEXT NOT NULL,
    key TEXT NOT NULL,
    succeeded_at DOUBLE PRECISION NOT NULL,
    days TEXT NOT NULL,
    list_id TEXT NOT NULL,
    digest BIGINT,                                  -- of its data, unless it was sent under an older format
    PRIMARY KEY (key, sender)
);
CREATE INDEX sent_keys_harmless ON sent_keys (succeeded_at) WHERE days = '[]';
