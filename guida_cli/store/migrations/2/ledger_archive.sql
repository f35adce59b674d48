-- A ledger item as each earlier run left it. An item has one row for each of its runs: here, or in ledger_items.
CREATE TABLE ledger_archive (
    position BIGINT NOT NULL,
    id TEXT NOT NULL,
    workflow TEXT NOT NULL,
    item_key TEXT NOT NULL,
    run_id TEXT NOT NULL,
    stage TEXT,
    state TEXT NOT NULL,
    priority BIGINT NOT NULL,
    attempts INTEGER NOT NULL,
    max_attempts INTEGER,
    metadata TEXT,
    last_error TEXT,
    queue_item_id BIGINT,
    created_at DOUBLE PRECISION NOT NULL,
    updated_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (id, run_id)
);
CREATE INDEX ledger_archive_by_run ON ledger_archive (run_id, state);

-- Format 1 kept only the latest run. Each earlier one is rebuilt from its last queue item, if that is still
-- there, and from any state that a script set meanwhile.
INSERT INTO ledger_archive
SELECT l.position, l.id, l.workflow, l.item_key, i.run_id, i.queue,
    COALESCE(
        (SELECT e.event_type FROM ledger_events e
         WHERE e.item_id = l.id AND e.at BETWEEN i.enqueued_at AND i.finished_at
             AND e.event_type IN ('completed', 'failed', 'dead', 'skipped', 'cancelled')
         ORDER BY e.id DESC LIMIT 1),
        CASE i.state WHEN 'done' THEN 'completed' WHEN 'dead' THEN 'dead' WHEN 'running' THEN 'running'
            ELSE 'pending' END),
    i.priority, i.attempts, l.max_attempts, l.metadata, i.last_error, i.id, l.created_at,
    COALESCE(i.finished_at, i.enqueued_at)
FROM (
    SELECT MAX(old.id) AS id FROM items old JOIN ledger_items latest ON latest.id = old.ledger_id
    WHERE old.run_id <> latest.run_id AND old.run_id IN (SELECT id FROM ledger_runs)
    GROUP BY old.ledger_id, old.run_id
) AS last_of_run
JOIN items i ON i.id = last_of_run.id JOIN ledger_items l ON l.id = i.ledger_id;
