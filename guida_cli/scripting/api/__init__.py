"""The one definition of `g`, a module for each namespace."""
