"""The SQL of alerts and notifiers."""
