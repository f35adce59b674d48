"""Real manuals from Debian's packages, under nginx on loopback."""

import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urljoin

import lxml.html

from benchmarks.measure import BenchmarkError

MANUALS = {
    "Python": "python3*/html",
    "PostgreSQL": "postgresql-doc-*/html",
    "SQLite": "sqlite3",
    "Django": "python-django-doc/html",
    "Java": "openjdk-*-jre-headless/api",
}
"""guida is not tuned on Django's, so that one figure shows what another site may expect."""
_CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
http { include /etc/nginx/mime.types; charset utf-8; access_log off; server { listen 127.0.0.1:%d; root %s; } }"""


def folder_of(name: str) -> Path:
    if not (found := list(Path("/usr/share/doc").glob(MANUALS[name]))):
        raise BenchmarkError(f"the {name} manual is not installed; `sh tests/real/install.sh` installs it")
    return max(found)


@dataclass(frozen=True)
class Page:
    title: str
    links: set[str]
    """The paths of the site's pages that it links to."""
    word: str
    """The longest of its longest paragraph."""


def pages_of(root: Path) -> dict[str, Page]:
    """Those that links lead to from the index, by their paths. This walk shares no code with guida."""
    pages, paths = {}, ["/index.html"]
    seen, is_page = set(paths), cache(lambda path: path.endswith(".html") and (root / path[1:]).is_file())
    for path in paths:
        tree = lxml.html.fromstring(
            (root / path[1:]).read_bytes(), parser=lxml.html.HTMLParser(encoding="utf-8")
        )
        hrefs = {href.strip().partition("#")[0] for href in tree.xpath("//a/@href")}
        links = {
            link
            for href in hrefs
            if is_page(link := urljoin(f"http://site{path}", href).removeprefix("http://site"))
        }
        texts = max(
            (one.xpath("text()") for one in tree.xpath("//p[not(.//a)]")),
            key=lambda texts: len("".join(texts)),
            default=[],
        )
        word = (
            max(re.findall("[a-z]+", " ".join(texts)), key=len, default="")
            if len("".join(texts)) > 200
            else ""
        )
        pages[path] = Page(" ".join(tree.findtext(".//title", "").split()), links, word)
        paths += sorted(links - seen)
        seen |= links
    return pages


@contextmanager
def serve_folder(root: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as home:
        (config := Path(home, "nginx.conf")).write_text(_CONFIG % (port, root))
        with subprocess.Popen(["/usr/sbin/nginx", "-p", home, "-c", config]) as nginx:
            try:
                while not Path(home, "nginx.pid").exists() and nginx.poll() is None:
                    time.sleep(0.02)
                yield f"http://127.0.0.1:{port}"
            finally:
                nginx.terminate()
