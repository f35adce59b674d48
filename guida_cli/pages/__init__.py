"""Opening and reading pages, in Chromium or by a plain fetch, behind the one interface in `backend.py`."""
