-- A pass is one visit to every key of a queue. See store/passes.py.
CREATE TABLE passes (
    id {serial},
    queue TEXT NOT NULL,
    number BIGINT NOT NULL,
    rules TEXT NOT NULL,                -- a hash of its crawl's config, or empty
    started_at DOUBLE PRECISION NOT NULL,
    finished_at DOUBLE PRECISION,
    admitted BIGINT NOT NULL DEFAULT 0, -- the pages that count towards maxPages
    is_cut BOOLEAN NOT NULL DEFAULT FALSE,
    rechecks BOOLEAN NOT NULL DEFAULT FALSE,
    report TEXT
);
CREATE INDEX passes_of_queue ON passes (queue, id);
ALTER TABLE queues ADD COLUMN pass_id BIGINT;

-- A dead letter of an earlier pass. Its key may be enqueued again.
ALTER TABLE items ADD COLUMN is_outdated BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX items_outdated ON items (queue) WHERE state = 'dead' AND is_outdated;

-- What the latest pass to meet each URL made of it. See store/pages.py.
CREATE TABLE pages (
    queue TEXT NOT NULL,
    key TEXT NOT NULL,
    pass_id BIGINT NOT NULL,
    state TEXT NOT NULL,
    depth BIGINT NOT NULL,
    family TEXT,
    item TEXT NOT NULL,
    memory {bytes},
    PRIMARY KEY (queue, key)
);
CREATE INDEX pages_by_state ON pages (queue, pass_id, state);
CREATE INDEX pages_by_family ON pages (queue, family) WHERE family IS NOT NULL;

ALTER TABLE results ADD COLUMN seen_at DOUBLE PRECISION;    -- null stands for updated_at
ALTER TABLE results ADD COLUMN gone_at DOUBLE PRECISION;
ALTER TABLE results ADD COLUMN pass_id BIGINT;              -- the last to see it, or to find it gone
ALTER TABLE results ADD COLUMN source TEXT;                 -- the key of the item or page that it came from
ALTER TABLE results ADD COLUMN change TEXT;                 -- what that pass found: new, changed or gone
ALTER TABLE results ADD COLUMN previous TEXT;               -- the data before that change
CREATE INDEX results_by_pass ON results (pass_id, collection, change, id) WHERE pass_id IS NOT NULL;
CREATE INDEX results_by_source ON results (source) WHERE source IS NOT NULL;
