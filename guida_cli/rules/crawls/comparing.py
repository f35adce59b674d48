"""What only a comparison of a pass's pages can show: which stand in for others, and which are copies."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median

from msgspec import Struct

from guida_cli.rules.crawls.looks import SHORT, UNKNOWN, Look

_MANY = 3
_LONGEST_NOTE = 300
_LONGEST_ECHO = 80
"""Most characters by which a notice varies, as when it repeats the URL that was asked for."""


class Altered(Struct, frozen=True):
    """A page that does not look as it did when it was last trusted."""

    key: str
    now: Look
    earlier: Look | None

    @property
    def is_a_new_form(self) -> bool:
        return not self.earlier and self.now.has_password and self.now.size < SHORT

    @property
    def has_shrunk(self) -> bool:
        """To under a third of its text, as when only its frame or a teaser is left."""
        earlier = self.earlier
        return bool(earlier and earlier.rules == self.now.rules and self.now.size < earlier.size / 3)


class Twin(Struct, frozen=True):
    """One of the pages that have the same content."""

    key: str
    canonical: str
    is_stored: bool


def stand_ins(pages: Sequence[Altered], known: Collection[str]) -> set[str]:
    """The likenesses that many pages suddenly share. `known` ones have stood in before, and need no company."""
    groups: dict[str, list[Altered]] = defaultdict(list)
    for page in pages:
        groups[page.now.likeness].append(page)
    same = {likeness for likeness, group in groups.items() if likeness in known or _is_sudden(group)}
    return same | {page.now.likeness for page in _nearly_the_same(pages)}


def original_among(twins: Sequence[Twin]) -> str:
    """The one that they name as canonical. Else one that is stored already, so that no file moves for nothing."""
    named = {twin.canonical for twin in twins}
    return min(twins, key=lambda one: (one.key not in named, not one.is_stored, len(one.key), one.key)).key


def only_adds_a_note(copy: str, original: str) -> bool:
    """For the Markdown of a page and of its canonical one, to which a wiki adds "Redirected from"."""
    own, other = set(copy.splitlines()), set(original.splitlines())
    added = own - other
    return other <= own and all(len(line) < _LONGEST_NOTE and "redirect" in line.lower() for line in added)


def _nearly_the_same(pages: Sequence[Altered]) -> Iterator[Altered]:
    """Pages that had headings of their own, and now have one heading and about one length."""
    groups: dict[str, list[Altered]] = defaultdict(list)
    for page in pages:
        if not (page.now.leads_to or (page.earlier and page.earlier.heading == page.now.heading)):
            groups[page.now.heading].append(page)
    for group in groups.values():
        usual = median(page.now.size for page in group)
        near = [page for page in group if abs(page.now.size - usual) <= _LONGEST_ECHO]
        before = {
            page.earlier.heading for page in near if page.earlier and page.earlier.rules == page.now.rules
        }
        if len(before) >= _MANY:
            yield from near


def _is_sudden(group: Sequence[Altered]) -> bool:
    pairs = [(page.key, page.now, page.earlier) for page in group if page.earlier]
    if not pairs:
        return len(group) >= _MANY and all(one.is_a_new_form for one in group)
    # After an edit of the crawl, pages may be alike because it now reads less of them.
    before = {earlier.likeness for _, now, earlier in pairs if earlier.rules == now.rules or now.leads_to}
    renamed = {
        earlier.likeness or key
        for key, now, earlier in pairs
        if (not now.links if earlier == UNKNOWN else earlier.heading != now.heading) and not now.leads_to
    }
    return len(before - {""}) >= _MANY or len(renamed) >= 2
