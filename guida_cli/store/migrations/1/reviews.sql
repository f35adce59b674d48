-- What people decided. A row outlives its item and its task, and an undo marks it.
CREATE TABLE review_decisions (
    id {serial},
    queue TEXT NOT NULL,
    item_id BIGINT NOT NULL,
    item_key TEXT,
    ledger_id TEXT,
    task_id BIGINT NOT NULL,
    action TEXT NOT NULL,
    label TEXT NOT NULL,
    effect TEXT NOT NULL,
    target TEXT,
    reviewer TEXT NOT NULL,
    note TEXT,
    decided_at DOUBLE PRECISION NOT NULL,
    undone_at DOUBLE PRECISION
);
CREATE INDEX review_decisions_by_queue ON review_decisions (queue, id);
