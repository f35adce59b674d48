"""Setting a form's controls and reading them back. `setting.py` is the way in."""
