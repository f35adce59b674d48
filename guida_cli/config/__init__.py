"""The config files as typed models."""
