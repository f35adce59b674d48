ALTER TABLE queue_marks RENAME TO queue_checkpoints;
