-- For a record that `redo` has moved, the dispatch that first had it. Its idempotency key follows from that.
ALTER TABLE dispatch_records ADD COLUMN origin TEXT;
CREATE INDEX dispatches_by_name ON dispatches (dispatcher, started_at);
