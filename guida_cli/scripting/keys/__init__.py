"""Keeps scripts that read and then write one stored key from losing each other's updates."""
