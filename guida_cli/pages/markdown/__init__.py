"""A page as Markdown. Each step changes a private copy of the tree, which `writer.py` then writes in one go."""
