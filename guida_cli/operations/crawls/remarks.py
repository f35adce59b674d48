"""What a pass's summary says of how its pages were read, and of the documents that it did not read."""

from collections import Counter
from collections.abc import Iterator

from guida_cli.operations.crawls.crawl_plan import CrawlPlan
from guida_cli.rules.crawls import documents
from guida_cli.rules.text import count
from guida_cli.store.crawls import looks, pages
from guida_cli.store.crawls.passes import Pass
from guida_cli.store.transaction import Tx

READING_DOCUMENTS = 'To store documents as Markdown, give --documents, or set "documents": true'

_SCANS_NAMED = 20


def of_pass(tx: Tx, current: Pass, plan: CrawlPlan) -> Iterator[str]:
    keys: dict[tuple[str, str], list[str]] = {}
    scans = []
    for key, look in looks.remarked(tx, current):
        for kind, detail in look.remarks:
            if kind == "scanned":
                scans.append(
                    f"Would need OCR, so left out: page{'s' * (not detail.isdecimal())} {detail} of {key}"
                )
            else:
                keys.setdefault((kind, detail), []).append(key)
    for (kind, detail), found in keys.items():
        where = f"on {count(len(found), 'page')}, such as {found[0]}"
        if kind == "several":
            yield (
                f'"{detail}" matched several elements {where}, and only the first was kept. '
                f'For all of them, write --field {detail}:list=…, or "as": "list"'
            )
        elif kind == "signed out":
            yield f"The crawl may not be signed in: {found[0]} has a link to sign in, and none to sign out"
        else:
            yield f"Nothing matched the content selector {detail!r} {where}, so the main content was guessed there"
    yield from scans[:_SCANS_NAMED]
    if len(scans) > _SCANS_NAMED:
        yield f"Pages of {count(len(scans) - _SCANS_NAMED, 'more document')} would need OCR"
    if not plan.config.documents and any(not one.config.fields for one in plan.extractions):
        types = Counter(
            filter(
                None, map(documents.type_by_name, pages.keys_in_state(tx, current.queue, current.id, "file"))
            )
        )
        if types:
            by_type = ", ".join(f"{number:,} {name}" for name, number in types.most_common())
            yield f"Left out {count(types.total(), 'document')} ({by_type}). {READING_DOCUMENTS}"
