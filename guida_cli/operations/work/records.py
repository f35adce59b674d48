"""The records of batches and dispatches that need a person: listing them, and resolving the unknown ones."""

from collections import Counter
from collections.abc import Sequence
from typing import get_args

from msgspec import Struct

from guida_cli.errors import UsageError
from guida_cli.formats.jsontext import loads
from guida_cli.rules.text import record_key
from guida_cli.store.payloads import checked
from guida_cli.store.transaction import Tx, indexable
from guida_cli.store.work import lists, resolving
from guida_cli.store.work.lists import LEFT_OUT, UNSUCCESSFUL, StoredRecord
from guida_cli.store.work.states import Resolution


class SkippedRecord(Struct, frozen=True, rename="camel"):
    """A record that was left out, since its key had been sent or is unknown."""

    list_id: str
    """The dispatch's id, or the correlation id of the batch's run."""
    number: int
    key: str | None
    reason: str | None
    differs: bool
    """Its key was sent with other data."""
    data: object


def skipped(tx: Tx, kind: lists.Kind, id: str, limit: int | None, offset: int = 0) -> list[SkippedRecord]:
    return [
        SkippedRecord(one.list_id, one.number, one.key, one.error, one.fate == "differs", data_of(one))
        for one in lists.with_fates(tx, kind, id, LEFT_OUT, limit, offset)
    ]


def data_of(record: StoredRecord) -> object:
    return loads(checked(record.data, f"{record.kind} record", record.number))


def resolve(
    tx: Tx, kind: lists.Kind, id: str, numbers: Sequence[int], keys: Sequence[str], result: Resolution
) -> Counter[str]:
    """Records what a person found out about those records, or else about all unknown ones. Counts them by list.

    `id` is one list's, or the name of the dispatcher or the batch.
    """
    check_result(result)
    by_list: dict[str, list[int]] = {}
    for one in _chosen(lists.with_fates(tx, kind, id, UNSUCCESSFUL), kind, id, set(numbers), keys):
        by_list.setdefault(one.list_id, []).append(one.item_id)
    return +Counter({list_id: resolving.resolve(tx, ids, result) for list_id, ids in sorted(by_list.items())})


def check_result(result: Resolution) -> None:
    if result not in get_args(Resolution):
        raise UsageError(f'a record is resolved as "succeeded" or "failed", not {result!r:.80}')


def _chosen(
    records: Sequence[StoredRecord], kind: lists.Kind, id: str, numbers: set[int], keys: Sequence[str]
) -> list[StoredRecord]:
    """Raises UsageError unless each that is named is found, and a number only once."""
    unknown, advice = [one for one in records if one.fate == "unknown"], f"see `guida {kind} failures {id}`"
    if not (numbers or keys):
        if not unknown:
            raise UsageError(f"{id} has no unknown record")
        return unknown
    found = [one for one in records if one.number in numbers]
    seen = Counter(one.number for one in found)
    if missing := numbers - seen.keys():
        raise UsageError(f"{id} has no failed or unknown record {min(missing)}; {advice}")
    if twice := [number for number in numbers if seen[number] > 1]:
        which = (
            "dispatches have a record {}, so give the dispatch's id"
            if kind == "dispatch"
            else "runs have a record {}, so give --run"
        )
        raise UsageError(f"several {which.format(min(twice))} or --key; {advice}")
    # The records come newest first, and a key's unknown record goes before any that has failed.
    by_key = {one.key: one for one in [*reversed(records), *reversed(unknown)]}
    for key in keys:
        if not (named := by_key.get(indexable(record_key(key)))):
            raise UsageError(f"{id} has no failed or unknown record with the key {key!r:.80}; {advice}")
        found.append(named)
    return found
