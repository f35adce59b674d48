-- A dead letter whose key is enqueued again gets the state 'superseded'. store/format_2.py finds the old ones.
ALTER TABLE items ADD COLUMN former_key TEXT;
ALTER TABLE items ADD COLUMN superseded_by BIGINT;
CREATE INDEX items_superseded ON items (queue, id) WHERE state = 'superseded';
ALTER TABLE queues ADD COLUMN superseded BIGINT NOT NULL DEFAULT 0;
CREATE INDEX items_former_key ON items (former_key) WHERE former_key IS NOT NULL;
