-- What `render: "auto"` has learned of each kind of page. See store/rendering.py.
CREATE TABLE page_kinds (
    queue TEXT NOT NULL,
    kind TEXT NOT NULL,
    rules TEXT NOT NULL,                -- a hash of what its pool runs
    render TEXT NOT NULL,
    learned TEXT NOT NULL,
    learned_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (queue, kind)
);

-- Items that are done, though Chromium has not seen their pages.
CREATE TABLE trusted (
    item_id BIGINT PRIMARY KEY,
    queue TEXT NOT NULL,
    kind TEXT NOT NULL,
    token BIGINT NOT NULL,
    process_id TEXT NOT NULL,
    saved_at DOUBLE PRECISION NOT NULL,
    page TEXT,                          -- a crawl's key for it
    addresses TEXT NOT NULL             -- of the results that it put
);
CREATE INDEX trusted_by_kind ON trusted (queue, kind, token);

ALTER TABLE pools ADD COLUMN rendering TEXT;
