"""What a user can do with alerts and notifiers."""
