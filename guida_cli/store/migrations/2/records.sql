-- What became of each record of a batch or a dispatcher that has a `key`. See store/keyed_records.py.
CREATE TABLE keyed_records (
    id {serial},                        -- its task's
    key TEXT NOT NULL,
    name TEXT NOT NULL,
    run TEXT NOT NULL,                  -- the correlation id of the batch's run, or the dispatch's id
    number BIGINT NOT NULL,
    state TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL,
    error TEXT,
    value TEXT
);
CREATE INDEX keyed_records_by_key ON keyed_records (key);

-- For `guida find`.
ALTER TABLE dispatch_records ADD COLUMN key TEXT;
CREATE INDEX dispatch_records_by_key ON dispatch_records (key) WHERE key IS NOT NULL;
CREATE INDEX ledger_items_by_key ON ledger_items (substr(item_key, 1, 200));    -- a whole one may be too long

-- An item's data before each time that a person mended it.
CREATE TABLE item_edits (id {serial}, item_id BIGINT NOT NULL, at DOUBLE PRECISION NOT NULL, data TEXT NOT NULL);
CREATE INDEX item_edits_by_item ON item_edits (item_id);
