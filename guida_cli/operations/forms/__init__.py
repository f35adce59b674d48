"""What a user can do with forms and the outcomes of rows."""
