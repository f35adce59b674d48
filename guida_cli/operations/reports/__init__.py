"""Looking back: reports, the story of a key, and metrics."""
