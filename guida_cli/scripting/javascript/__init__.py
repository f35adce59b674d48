"""Runs JavaScript scripts in Node processes, whose `g` calls the one in Python."""
