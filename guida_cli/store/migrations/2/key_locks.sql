-- See store/key_locks.py.
CREATE TABLE key_locks (
    id {serial},
    name TEXT NOT NULL,
    task_id BIGINT NOT NULL,
    revoke_after DOUBLE PRECISION NOT NULL  -- the seconds for which it may hold the lock while others wait
);
