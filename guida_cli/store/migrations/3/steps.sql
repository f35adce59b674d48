ALTER TABLE snapshots ADD COLUMN steps TEXT;       -- the calls made on the page, as JSON
