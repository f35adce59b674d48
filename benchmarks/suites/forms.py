"""Rows a second into a web form, in one tab: a pool's `form` beside a Playwright script that checks nothing."""

import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks import report
from benchmarks.measure import BenchmarkError, measure
from benchmarks.workspace import Workspace, temporary_workspace
from guida_cli.pages.chromium.locate import find_browser

ROOT = Path(__file__).parents[2]
VENDORS = [f"Vendor {number:02}" for number in range(50)]
PAGE = f"""<!doctype html><form method=post enctype=multipart/form-data><input id=id_number name=number>
<select id=id_vendor name=vendor><option>{"<option>".join(VENDORS)}</select>
<select id=id_terms name=terms><option>Net 30<option>Net 60</select>
<input id=id_amount name=amount type=number step=any><input id=id_due name=due type=date>
<input id=id_paid name=paid type=checkbox><textarea id=id_note name=note></textarea>
<input id=id_scan name=scan type=file><button name=_save>Save</button></form>"""
LOGIN = """await g.nav.navigateToUrl("%s");
await g.dom.fill("#id_username", "clerk");
await g.dom.fill("#id_password", "correct horse");
await g.dom.click("[type=submit]");"""
LEGEND = """\
Each row has eight fields: two texts, a number, a date, two dropdowns, a checkbox and a file. In Django's admin one
dropdown searches the server. Times are of whole commands, sign-in and enqueuing included, and the best of the runs."""

Site = tuple[str, Callable[[], int]]
"""The form's URL, and a count of the rows that it has saved."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", type=int, default=200, help="rows a run (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--sites", nargs="+", choices=tuple(SITES), default=tuple(SITES), help="default: all")


def run(options: Namespace) -> None:
    report.print_text(LEGEND)
    table = []
    for name in options.sites:
        with SITES[name]() as site:
            runs = [
                [_rate(one, site, options.rows) for one in (_guida, _playwright)] for _ in range(options.runs)
            ]
        ours, theirs = map(max, zip(*runs, strict=True))
        figures = {"guida": f"{ours:.2f}", "Playwright": f"{theirs:.2f}", "Ratio": f"{ours / theirs:.2f}x"}
        table.append({"Form": name} | figures)
    report.print_table(f"Rows a second, of {options.rows}", table)


def _rate(contender: Callable[[Workspace, str], float], site: Site, rows: int) -> float:
    url, saved = site
    before = saved()
    with temporary_workspace() as workspace:
        workspace.write("scan.txt", "scan " * 2000)
        workspace.write_json("rows.json", [_row(number) for number in range(rows)])
        seconds = contender(workspace, url)
    if saved() - before != rows:
        raise BenchmarkError(f"{contender.__name__} saved {saved() - before} of {rows} rows.")
    report.progress(f"{contender.__name__.strip('_')}: {seconds:.1f} s")
    return rows / seconds


def _row(number: int) -> dict[str, object]:
    return {
        "number": f"INV-{number}",
        "vendor": VENDORS[number * 7 % len(VENDORS)],
        "terms": "Net 60",
        "amount": f"{number}.25",
        "due": f"2027-02-{number % 28 + 1:02}",
        "note": f"Order {number}",
        "paid": number % 2 == 0,
        "scan": "scan.txt",
    }


def _guida(workspace: Workspace, url: str) -> float:
    fields = {name: f"#id_{name}" for name in _row(0)}
    form = {"url": url, "fields": fields, "submit": "[name=_save]"}
    workspace.write("login.js", LOGIN % url)
    browser = {"login": "login.js", "signedOut": "input[type=password]"} if "/admin/" in url else {}
    workspace.write_json("queues.json", {"pools": [{"queue": "q", "browser": browser, "form": form}]})
    enqueued = measure(
        workspace.guida("enqueue", "q", "--file", workspace.path / "rows.json", "--key", "number")
    )
    return (enqueued + measure(workspace.guida("workers", "start", "--drain"))).seconds


def _playwright(workspace: Workspace, url: str) -> float:
    script = ROOT / "benchmarks/contenders/forms/playwright_script.py"
    return measure([sys.executable, script, find_browser(), url], cwd=workspace.path).seconds


@contextmanager
def _plain_form() -> Iterator[Site]:
    posts: list[bytes] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._answer(200, "<p class=success>Saved" if self.path == "/saved" else PAGE)

        def do_POST(self) -> None:
            posts.append(self.rfile.read(int(self.headers["Content-Length"])))
            self._answer(303, "")

        def _answer(self, status: int, page: str) -> None:
            self.send_response(status)
            headers = {"Content-Type": "text/html", "Content-Length": str(len(page)), "Location": "/saved"}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(page.encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/new", lambda: len(posts)
        server.shutdown()


@contextmanager
def _django() -> Iterator[Site]:
    django = [ROOT / ".venv/real/bin/python", "-m", "django"]
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "shop.settings", "SESSION_SECONDS": "3600"}
    environment |= {"PYTHONPATH": str(ROOT / "tests/real/apps"), "DJANGO_SUPERUSER_PASSWORD": "correct horse"}
    with temporary_workspace() as home:
        user = "createsuperuser --noinput --username clerk --email a@b.test"
        for command in ("migrate", "migrate --run-syncdb", user):
            measure([*django, *command.split()], cwd=home.path, env=environment)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        serve = [*django, "runserver", "--noreload", f"127.0.0.1:{address[1]}"]
        quiet = subprocess.DEVNULL
        with (
            closing(sqlite3.connect(home.path / "shop.sqlite3", isolation_level=None)) as db,
            subprocess.Popen(serve, cwd=home.path, env=environment, stdout=quiet, stderr=quiet) as server,
        ):
            try:
                db.executemany("INSERT INTO invoices_vendor (name) VALUES (?)", [[name] for name in VENDORS])
                while server.poll() is None and not _is_listening(address):
                    time.sleep(0.05)
                url = f"http://127.0.0.1:{address[1]}/admin/invoices/invoice/add/"
                yield url, lambda: db.execute("SELECT COUNT(*) FROM invoices_invoice").fetchone()[0]
            finally:
                server.kill()


def _is_listening(address: tuple[str, int]) -> bool:
    with suppress(OSError), socket.create_connection(address, 1):
        return True
    return False


SITES = {"plain": _plain_form, "django": _django}
