"""Sending alerts to notifiers, and pinging heartbeats."""
