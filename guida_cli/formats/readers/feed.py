"""An RSS or Atom feed: a record for each entry."""

import io
import time
from collections.abc import Iterator

import feedparser

from guida_cli.formats import jsontext
from guida_cli.formats.inputfile import InputFile
from guida_cli.formats.record import Record

_FIELDS = {"url": "link", "title": "title", "id": "id", "author": "author", "summary": "summary"}
_MOST_BYTES = 64 << 20


def read(file: InputFile) -> Iterator[Record]:
    file.unit = "entry"
    if len(content := file.binary().read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise file.error(
            None,
            f"a feed may have {_MOST_BYTES >> 20} MiB. Read it as XML, with {file.records_option('PATH')}.",
        )
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise file.error(None, "XML entities are refused. Remove the DOCTYPE; a feed needs none.")
    kind = "application/xml" + (f"; charset={file.named_encoding}" if file.named_encoding else "")
    headers = {"content-type": kind, "content-location": file.url or ""}
    feed = feedparser.parse(io.BytesIO(content.lstrip()), response_headers=headers, sanitize_html=False)
    if feed.bozo or not feed.version:
        problem = feed.get("bozo_exception", "it is neither RSS nor Atom")
        raise file.error(None, f"this feed cannot be read ({problem}). Check that the file is complete.")
    for number, entry in enumerate(feed.entries, 1):
        value = {name: entry[source] for name, source in _FIELDS.items() if entry.get(source)}
        if moment := entry.get("published_parsed") or dict.get(entry, "updated_parsed"):
            value["published"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", moment)
        yield file.record(jsontext.dumps(value), value, number)
