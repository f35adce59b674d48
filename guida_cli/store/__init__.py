"""All SQL, a module for each family of tables."""
