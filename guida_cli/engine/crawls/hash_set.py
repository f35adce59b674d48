"""A set of texts that keeps only their hashes, in a tenth of the memory that a `set` of the hashes would take."""

from collections.abc import Iterable

_BUCKET_BITS = 16
_MASK = 2**_BUCKET_BITS - 1
_FULL_BUCKET_BYTES = 1200
"""About 13 million texts in all. Past that it forgets some."""


class HashSet:
    """One thread may add while another looks."""

    def __init__(self) -> None:
        self._buckets = [b""] * 2**_BUCKET_BITS

    def add_all(self, texts: Iterable[str]) -> None:
        buckets = self._buckets
        for code in map(hash, texts):
            bucket, rest = buckets[code & _MASK], (code >> _BUCKET_BITS).to_bytes(6, signed=True)
            if rest not in bucket:
                buckets[code & _MASK] = bucket[-_FULL_BUCKET_BYTES:] + rest

    def missing(self, texts: Iterable[str]) -> list[str]:
        buckets = self._buckets
        return [
            text
            for text in texts
            if ((code := hash(text)) >> _BUCKET_BITS).to_bytes(6, signed=True) not in buckets[code & _MASK]
        ]
