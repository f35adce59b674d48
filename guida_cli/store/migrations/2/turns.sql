-- See store/turns.py.
CREATE TABLE turns (
    id {serial},
    name TEXT NOT NULL,
    task_id BIGINT NOT NULL,
    patience DOUBLE PRECISION NOT NULL  -- the seconds for which others wait for it, once it is first in line
);
