-- Every commit inserts a receipt. From format 2 on, that says which format its writer knows, so that
-- an older guida that had the store open before an upgrade cannot write to it afterwards.
ALTER TABLE receipts ADD COLUMN format INTEGER NOT NULL DEFAULT 1;

-- Every guida shows an error with this code as a plain message.
CREATE FUNCTION refuse_older_guida() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE =
        'a newer guida has upgraded it, so this change was not made. Upgrade guida here, and start it again';
END $$;

CREATE TRIGGER refuse_older_guida BEFORE INSERT ON receipts
    FOR EACH ROW WHEN (NEW.format < 2) EXECUTE FUNCTION refuse_older_guida();
