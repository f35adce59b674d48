-- A crawl's records wait here until their pass is trusted. See store/crawls/drafts.py.
CREATE TABLE drafts (
    id {serial},
    pass_id BIGINT NOT NULL,
    source TEXT NOT NULL,
    collection TEXT NOT NULL,
    key TEXT NOT NULL,
    long_key TEXT,
    data TEXT,                          -- null if it equals the stored record's
    UNIQUE (pass_id, collection, key, source)
);
CREATE INDEX drafts_by_source ON drafts (pass_id, source);

-- A crawl's script writes its results at once. These are the rows that it has replaced, with the columns of `results`.
CREATE TABLE replaced_results (
    by_pass BIGINT NOT NULL,
    collection TEXT NOT NULL,
    key TEXT NOT NULL,
    data TEXT,                          -- null if there was no row
    updated_at DOUBLE PRECISION,
    seen_at DOUBLE PRECISION,
    gone_at DOUBLE PRECISION,
    pass_id BIGINT,
    source TEXT,
    change TEXT,
    previous TEXT,
    PRIMARY KEY (by_pass, collection, key)
);

-- The likenesses of pages that a site has shown in place of others.
CREATE TABLE stand_ins (
    queue TEXT NOT NULL,
    likeness TEXT NOT NULL,
    PRIMARY KEY (queue, likeness)
);

ALTER TABLE pages ADD COLUMN look TEXT;             -- in the latest pass to read it. See rules/crawls/looks.py
ALTER TABLE pages ADD COLUMN trusted_look TEXT;     -- in the latest pass that trusted it
ALTER TABLE pages ADD COLUMN content TEXT;          -- a hash of what it stores, or empty if that is nothing

ALTER TABLE passes ADD COLUMN is_guarded BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE passes ADD COLUMN is_withheld BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE passes ADD COLUMN is_accepted BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE passes ADD COLUMN is_saved BOOLEAN NOT NULL DEFAULT TRUE;
ALTER TABLE passes ADD COLUMN extractor BIGINT NOT NULL DEFAULT 1;
ALTER TABLE passes ADD COLUMN subject TEXT;         -- for a crawl of URLs, a hash of what tells it from others
