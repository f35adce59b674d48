"""A folder with a Markdown file for each page. A URL suggests the file's name, and never leads out of the folder."""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from urllib.parse import unquote

import msgspec

from guida_cli.errors import UsageError
from guida_cli.formats import jsontext
from guida_cli.formats.record import quote
from guida_cli.formats.writers.row import Row
from guida_cli.formats.writers.whole_files import FileBatch

_LONGEST_NAME = 100
_MOST_FOLDERS = 8
_UNSAFE = re.compile(r"[^\w.,=+@()-]+")
_PAGE_SUFFIX = re.compile(r"\.(x?html?|php|aspx?|jsp|md)$", re.IGNORECASE)


class _Page(msgspec.Struct):
    markdown: str
    title: str | None = None


def common_folder(urls: Iterable[str]) -> str:
    """The start that all the URLs share, up to a slash. File names leave it out."""
    shared = None
    for url in urls:
        address = re.split("[?#]", url.partition("://")[2])[0]
        shared = address[: address.rfind("/") + 1] if shared is None else shared
        while not address.startswith(shared):
            shared = shared[: shared.rfind("/", 0, -1) + 1]
    return shared or ""


def write(rows: Iterable[Row], folder: Path, shared: str) -> int:
    """Returns how many pages it has. It replaces or deletes only files that it wrote for the same URL."""
    folder.mkdir(parents=True, exist_ok=True)
    root = folder.resolve()
    with FileBatch(root) as files:
        return _write(rows, files, root, shared)


def _write(rows: Iterable[Row], files: FileBatch, root: Path, shared: str) -> int:
    count = 0
    for row in rows:
        head = f"---\nurl: {jsontext.dumps(row.key)}\n".encode(errors="backslashreplace")
        places = [path for path in _places(root, row.key, shared) if path.resolve() == path]
        own = next((path for path in places if _starts_with(path, head)), None)
        if not row.gone_at:
            files.write(own or _free(places), head + _rest(row).encode(errors="backslashreplace"))
            count += 1
        if row.gone_at or not own:
            # An earlier export's URLs may have shared more, or less.
            for path in _every_place(root, row.key).difference(() if row.gone_at else places):
                if _starts_with(path, head) and path.resolve() == path:
                    files.delete(path)
    return count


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


def _rest(row: Row) -> str:
    try:
        page = msgspec.convert(jsontext.loads(row.data), _Page)
    except msgspec.ValidationError:
        raise UsageError(
            f'a folder gets a Markdown file for each result, and {quote(row.key)} has no "markdown". '
            "Name a file such as results.csv"
        ) from None
    return f"title: {jsontext.dumps(page.title or '')}\n---\n\n{page.markdown}\n"
