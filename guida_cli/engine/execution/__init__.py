"""One run of one script: its policy, its deadline and its outcome."""
