"""What a user can do to a workspace, written once for the command line and for `g`."""
