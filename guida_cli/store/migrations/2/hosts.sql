-- The host of the item's URL, or empty. store/format_2.py finds those of the old items.
ALTER TABLE items ADD COLUMN host TEXT NOT NULL DEFAULT '';
CREATE INDEX items_by_host ON items (queue, host, priority DESC, id) WHERE state = 'ready' AND host <> '';
