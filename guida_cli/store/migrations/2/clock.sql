-- See store/clock.py.
INSERT INTO meta (name, value) VALUES ('clock', '0 0');
