DROP TRIGGER refuse_older_guida ON receipts;
CREATE TRIGGER refuse_older_guida BEFORE INSERT ON receipts
    FOR EACH ROW WHEN (NEW.format < 3) EXECUTE FUNCTION refuse_older_guida();
