"""A folder with a Markdown file for each page. A URL suggests the file's name, and never leads out of the folder."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any
from urllib.parse import quote as escaped
from urllib.parse import unquote

import msgspec

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.markdown_links import retargeted
from guida_cli.formats.record import quote
from guida_cli.formats.writers.row import Row
from guida_cli.formats.writers.whole_files import FileBatch

_LONGEST_NAME = 100
_MOST_FOLDERS = 8
_UNSAFE = re.compile(r"[^\w.,=+@()-]+")
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PAGE_SUFFIX = re.compile(r"\.(x?html?|php|aspx?|jsp|md)$", re.IGNORECASE)


class _Page(msgspec.Struct):
    markdown: str
    title: str | None = None
    description: Any = None
    language: Any = None
    date: Any = None


class LocalLinks:
    """Points links between the pages at their files. So it must know every page's place before any is written."""

    def __init__(self, keys: Iterable[str], folder: Path, shared: str, key_of: Callable[[str], str]) -> None:
        self.places: dict[str, Path] = {}
        self._key_of = key_of
        root, taken = folder.resolve(), set[Path]()
        for key in keys:
            places = [
                path for path in _places(root, key, shared) if path.resolve() == path and path not in taken
            ]
            self.places[key] = _own(places, key) or _free(places)
            taken.add(self.places[key])

    def within(self, markdown: str, own: str) -> str:
        def target(url: str) -> str | None:
            key, section = self._key_of(url), url.partition("#")[2]
            twins = (key, key.removesuffix("index.html"), f"{key}index.html", f"{key}/")
            if not (path := next((self.places[one] for one in twins if one in self.places), None)):
                return None
            anchor = f"#{escaped(section, safe='%/:=,')}" if section and "#" not in key else ""
            if anchor and path == self.places[own]:
                return anchor
            return escaped(os.path.relpath(path, self.places[own].parent), safe="/,=+@") + anchor

        return retargeted(markdown, target)


def common_folder(urls: Iterable[str]) -> str:
    """The start that all the URLs share, up to a slash. File names leave it out."""
    shared = None
    for url in urls:
        address = re.split("[?#]", url.partition("://")[2])[0]
        shared = address[: address.rfind("/") + 1] if shared is None else shared
        while not address.startswith(shared):
            shared = shared[: shared.rfind("/", 0, -1) + 1]
    return shared or ""


def write(rows: Iterable[Row], folder: Path, shared: str, links: LocalLinks | None = None) -> int:
    """Returns how many pages it has. It replaces or deletes only files that it wrote for the same URL."""
    folder.mkdir(parents=True, exist_ok=True)
    root = folder.resolve()
    with FileBatch(root) as files:
        return _write(rows, files, root, shared, links)


def _write(rows: Iterable[Row], files: FileBatch, root: Path, shared: str, links: LocalLinks | None) -> int:
    count = 0
    for row in rows:
        head = _head(row.key)
        places = [path for path in _places(root, row.key, shared) if path.resolve() == path]
        own = _own(places, row.key)
        if not row.gone_at:
            place = own or (links and links.places.get(row.key)) or _free(places)
            files.write(place, head + _rest(row, links).encode(errors="backslashreplace"))
            count += 1
        if row.gone_at or not own:
            # An earlier export's URLs may have shared more, or less.
            for path in _every_place(root, row.key).difference(() if row.gone_at else places):
                if _starts_with(path, head) and path.resolve() == path:
                    files.delete(path)
    return count


def _head(url: str) -> bytes:
    return f"---\nurl: {_as_yaml(url)}\n".encode(errors="backslashreplace")


def _own(places: list[Path], url: str) -> Path | None:
    return next((path for path in places if _starts_with(path, _head(url))), None)


def _every_place(root: Path, url: str) -> set[Path]:
    address = common_folder([url])
    starts = ["", *(address[: slash.end()] for slash in re.finditer("/", address))]
    return {path for start in starts for path in _places(root, url, start)}


def _places(root: Path, url: str, shared: str) -> Iterator[Path]:
    """The natural name, then one that no other URL has, and then that at the top, for when a file is in the way."""
    address = url.partition("://")[2].removeprefix(shared).replace("#!", "").replace("#", "")
    path, _, query = address.partition("?")
    *folders, last = path.split("/")
    stem = _name(_PAGE_SUFFIX.sub("", last) or "index") + (f"@{_name(query)}" if query else "")
    parent = root.joinpath(*(_name(one) for one in folders[:_MOST_FOLDERS] if one))
    unique = f"{stem}-{blake2b(url.encode(errors='replace'), digest_size=6).hexdigest()}.md"
    return iter([parent / f"{stem}.md", parent / unique, root / unique])


def _name(text: str) -> str:
    """With no dot or dash in front, which would hide a file or make an option of it."""
    name = _UNSAFE.sub("_", unquote(text)).lstrip(".-") or "_"
    return name.encode()[:_LONGEST_NAME].decode(errors="ignore")


def _starts_with(path: Path, head: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(head)) == head


def _free(places: list[Path]) -> Path:
    for path in places:
        if not path.exists() and next(parent for parent in path.parents if parent.exists()).is_dir():
            return path
    raise FileExistsError(0, "other files have every name that a page could get")


def _rest(row: Row, links: LocalLinks | None) -> str:
    try:
        page = msgspec.convert(jsontext.loads(row.data), _Page)
    except msgspec.ValidationError:
        raise UsageError(
            f'a folder gets a Markdown file for each result, and {quote(row.key)} has no "markdown". '
            "Name a file such as results.csv"
        ) from None
    stated = {"description": page.description, "language": page.language, "date": page.date}
    front = {"title": page.title or ""} | {
        name: one for name, one in stated.items() if one and isinstance(one, str)
    }
    lines = "".join(f"{name}: {_as_yaml(value)}\n" for name, value in front.items())
    markdown = links.within(page.markdown, row.key) if links and row.key in links.places else page.markdown
    return f"{lines}---\n\n{markdown}\n"


def _as_yaml(text: str) -> str:
    """A JSON string is YAML, but for the characters that YAML forbids, or takes for line breaks."""
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", jsontext.dumps(text))
