CREATE TABLE results (
    id {serial},
    collection TEXT NOT NULL,
    key TEXT NOT NULL,
    long_key TEXT,                      -- the whole key, if it was too long to index
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (collection, key)
);
CREATE INDEX results_in_order ON results (collection, id);
