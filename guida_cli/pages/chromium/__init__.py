"""Finding and supervising Chromium, and the tabs that scripts drive."""
