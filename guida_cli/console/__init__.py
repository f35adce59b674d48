"""The full-screen faces: the console, and the review screen."""
