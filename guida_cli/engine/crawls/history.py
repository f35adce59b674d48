"""What earlier passes know of a page."""

from msgspec import Struct

from guida_cli.rules.crawls.looks import UNKNOWN, Look
from guida_cli.store.crawls import changes, pages
from guida_cli.store.crawls.pages import PageMemory
from guida_cli.store.transaction import Tx


class PageHistory(Struct, frozen=True):
    trusted: Look | None = None
    latest: Look | None = None
    """It may be this pass's, or one that was doubted."""
    memory: PageMemory | None = None
    has_records: bool = False
    revalidation: tuple[str, PageMemory] | None = None
    """The page that the URL led to last time, if a 304 would prove its records and links right."""

    @property
    def look(self) -> Look | None:
        """None unless the page has had content."""
        return None if self.trusted and self.trusted.leads_to else self.trusted

    def was_edited(self, rules: str, conditions: dict[str, str]) -> bool:
        """By the site's validators. They matter only where the crawl has changed too."""
        old = self.memory
        return bool(
            old and old.rules != rules and old.conditions and conditions and old.conditions != conditions
        )


def recall(tx: Tx, queue: str, key: str, rules: str | None) -> PageHistory:
    """`rules` are the crawl's, if it may revalidate."""
    row, records = pages.remembered(tx, queue, key), changes.records_of_page(tx, queue, key)
    trusted = row.trusted_look or (UNKNOWN if records else None)
    revalidation = None
    if rules and row.memory and row.memory.moved_to not in ("", key):
        revalidation = _revalidation(tx, queue, row.memory.moved_to, rules)
    elif rules and _is_current(row, rules) and row.memory and row.memory.records == changes.digest(records):
        revalidation = key, row.memory
    return PageHistory(trusted, row.look, row.memory, bool(records), revalidation)


def latest_look(tx: Tx, queue: str, key: str) -> Look | None:
    """That of the page which the URL leads to."""
    look = pages.remembered(tx, queue, key).look
    return pages.remembered(tx, queue, look.leads_to).look if look and look.leads_to else look


def _revalidation(tx: Tx, queue: str, key: str, rules: str) -> tuple[str, PageMemory] | None:
    row = pages.remembered(tx, queue, key)
    if not (row.memory and _is_current(row, rules)):
        return None
    return (
        (key, row.memory)
        if row.memory.records == changes.digest(changes.records_of_page(tx, queue, key))
        else None
    )


def _is_current(row: pages.Remembered, rules: str) -> bool:
    """A 304 says that the page is as it was last read. That helps only if that reading was trusted."""
    memory, look = row.memory, row.trusted_look
    return (
        bool(
            memory
            and look
            and memory.conditions
            and memory.rules == rules
            and memory.look == look.content + look.likeness
        )
        and row.look == look
    )
