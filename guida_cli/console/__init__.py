"""The full-screen interfaces: the console and the review screen."""
