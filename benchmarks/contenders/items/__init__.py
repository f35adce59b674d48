"""What each contender runs for a trivial item: read a number, store a result, and finish."""

from pathlib import Path

FOLDER = Path(__file__).parent
