-- Rows of a file that became no item, and that its outcomes must still show. See store/work/skipped_rows.py.
CREATE TABLE skipped_rows (
    id {serial},
    item_id BIGINT NOT NULL,            -- the item that has its key
    after_id BIGINT NOT NULL,           -- the item of the row before it
    queue TEXT NOT NULL,
    reason TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX skipped_rows_of_item ON skipped_rows (item_id);

-- Keys are now compared without the spaces around them.
UPDATE items SET key = TRIM(key)
WHERE id IN (SELECT MIN(id) FROM items WHERE key <> TRIM(key) AND TRIM(key) <> '' GROUP BY queue, TRIM(key))
    AND NOT EXISTS (SELECT 1 FROM items twin WHERE twin.queue = items.queue AND twin.key = TRIM(items.key));
UPDATE keyed_records SET key = TRIM(key) WHERE key <> TRIM(key);
UPDATE dispatch_records SET key = TRIM(key) WHERE key <> TRIM(key);
