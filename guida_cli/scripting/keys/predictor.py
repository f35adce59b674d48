"""Predicts, at a read, whether the script will go on to write the same key, and so should lock it.

A script is taken to write every key that it reads, until it has been seen only to read it. Each key has a credit: how
many executions in a row may read it and not write it before that is so. The credit grows when a write is seen.
"""

from collections.abc import Collection

from msgspec import Struct

from guida_cli.store.results.conflicts import Scope

Read = tuple[Scope, bool]
"""A scope, and whether it existed. A script that fills a missing key may well only read a present one."""

_CREDIT_AT_FIRST = 1
_CREDIT_IF_SEEN = 16
_CREDIT_AFTER_FAILURE = 1000
_KEYS_REMEMBERED = 10_000


class _Prediction(Struct):
    credit: int
    rewritten: bool = False
    contended: bool = False


class WritePredictor:
    """What one script has done with keys so far. Shared by the workers that run one script."""

    def __init__(self) -> None:
        self._keys: dict[Read, _Prediction] = {}
        self._collections: dict[tuple[str, bool], _Prediction] = {}
        """For keys that are new to it."""
        self.counters: set[Scope] = set()
        """The keys that have been seen to hold a number."""

    def may_rewrite(self, read: Read) -> bool:
        return self._of(read).credit > 0

    def is_rewritten(self, read: Read) -> bool:
        """Whether a write has lately followed such a read."""
        return self._of(read).rewritten

    def is_new(self, read: Read) -> bool:
        """Whether no execution has yet shown what the script does after such a read."""
        (collection, key), exists = read
        is_learnt = read in self._keys and (self._keys[read].rewritten or not self._keys[read].credit)
        return not (is_learnt or (key and (collection, exists) in self._collections))

    def is_contended(self, read: Read) -> bool:
        prediction = self._keys.get(read)
        return bool(prediction and prediction.contended and prediction.credit > 0)

    def note_counter(self, scope: Scope) -> None:
        if len(self.counters) >= _KEYS_REMEMBERED:
            self.counters.clear()
        self.counters.add(scope)

    def note_contention(self, read: Read, *, failed: bool = False) -> None:
        """Someone else wanted the key too. `failed` says that this cost more than a rerun."""
        prediction = self._remembered(read)
        prediction.contended = True
        if failed:
            prediction.credit, prediction.rewritten = _CREDIT_AFTER_FAILURE, True

    def note_reads(self, reads: Collection[Read], rewritten: Collection[Read]) -> None:
        """Learns from one execution."""
        for read in reads:
            _learn(self._remembered(read), read in rewritten)
        kinds = {(scope[0], exists) for scope, exists in rewritten if scope[1]}
        for kind in {(scope[0], exists) for scope, exists in reads if scope[1]}:
            _learn(self._collections.setdefault(kind, _Prediction(0)), kind in kinds)

    def _of(self, read: Read) -> _Prediction:
        if prediction := self._keys.get(read):
            return prediction
        (collection, key), exists = read
        if key and (usual := self._collections.get((collection, exists))):
            return _Prediction(min(usual.credit, _CREDIT_AT_FIRST), usual.rewritten)
        return _Prediction(_CREDIT_AT_FIRST)

    def _remembered(self, read: Read) -> _Prediction:
        if len(self._keys) >= 2 * _KEYS_REMEMBERED:
            self._keys = dict(list(self._keys.items())[-_KEYS_REMEMBERED:])
        prediction = self._of(read)
        # To the end, so that the keys in use are the last to be forgotten.
        self._keys.pop(read, None)
        self._keys[read] = prediction
        return prediction


def _learn(prediction: _Prediction, rewritten: bool) -> None:
    prediction.credit = (
        max(prediction.credit, _CREDIT_IF_SEEN) if rewritten else max(prediction.credit - 1, 0)
    )
    prediction.rewritten = rewritten or (prediction.rewritten and prediction.credit > 0)
