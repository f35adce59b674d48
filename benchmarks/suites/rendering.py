"""`render: "auto"` and `"light"`, beside bare Lightpanda and Crawlee's adaptive crawler."""

import shutil
import socket
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import lxml.html

from benchmarks import changing_shop, report
from benchmarks.contenders.crawls import Contender, GuidaScript, Job, PeerProgram, Records
from benchmarks.contenders.pages import chromium_flags
from benchmarks.manuals import folder_of, pages_of, serve_folder
from benchmarks.measure import MEMORY_KIND, environment
from benchmarks.peers import NODE, Peer, python_peer
from benchmarks.workspace import temporary_workspace
from guida_cli.pages.chromium.locate import find_browser
from guida_cli.pages.light.process import find_program

TABS = 4
SELECTOR = "[role=main] h1"
LEGEND = f"""\
The Python manual, from a list, {TABS} at once, over the whole command. Some pages are changed to fetch their content
with a script. Each contender reads the title, the first heading and the links. *Differ* counts results that are
not those of guida in Chromium. Memory is the peak {MEMORY_KIND} of the process tree."""
_LOADER = """for (const part of document.querySelectorAll("[data-fetched]")) {
  fetch(part.dataset.fetched).then((answer) => answer.text()).then((html) => (part.innerHTML = html));
}"""

CONTENDERS: dict[str, Callable[[], Contender]] = {
    "browser": lambda: GuidaScript("guida, `browser`", "guida_read.py", "browser"),
    "lightpanda": lambda: PeerProgram("Bare Lightpanda", Peer("", NODE, {}), "lightpanda_read.cjs"),
    "light": lambda: GuidaScript("guida, `light`", "guida_read.py", "light"),
    "auto": lambda: GuidaScript("guida, `auto`", "guida_read.py", "auto"),
    "crawlee": lambda: PeerProgram("Crawlee, adaptive", python_peer("crawlee"), "crawlee_adaptive.py"),
}


def add_options(parser: ArgumentParser) -> None:
    for option, choices in {"--only": tuple(CONTENDERS), "--parts": ("tenth", "all", "shops")}.items():
        parser.add_argument(option, nargs="+", choices=choices, default=choices, help="default: all")


def run(options: Namespace) -> None:
    report.print_text(LEGEND)
    contenders = {name: CONTENDERS[name]() for name in options.only}
    if "tenth" in options.parts:
        _manual("A tenth of the pages need JavaScript", 10, contenders)
    if "all" in options.parts:
        _manual("All pages need it", 1, {name: one for name, one in contenders.items() if name != "crawlee"})
    if "shops" in options.parts:
        rows = [
            {
                "Shop": name,
                **_wrong_prices(price, [contenders[one] for one in ("auto", "crawlee") if one in contenders]),
            }
            for name, price in changing_shop.SHOPS.items()
        ]
        report.print_table(f"Wrong prices, of {changing_shop.PAGES}", rows)


def _manual(title: str, every: int, contenders: dict[str, Contender]) -> None:
    rows, truth = [], None
    with TemporaryDirectory() as folder:
        root = shutil.copytree(folder_of("Python"), Path(folder, "html"), ignore_dangling_symlinks=True)
        paths = list(pages_of(root))
        (root / "loader.js").write_text(_LOADER)
        for path in paths[every - 1 :: every]:
            _make_fetched(root, path)
        with serve_folder(root) as url:
            for name, contender in contenders.items():
                with temporary_workspace() as workspace:
                    job = _job([url + path for path in paths], SELECTOR)
                    runs = {contender.label: contender.run(job, workspace)}
                    if name == "auto":
                        runs[f"{contender.label}, its second run"] = contender.run(job, workspace)
                for label, (measurement, records) in runs.items():
                    found = _comparable(records, url)
                    truth = found if name == "browser" else truth
                    report.progress(f"{label}: {measurement.seconds:.1f} s")
                    rows.append(
                        {
                            "Contender": label,
                            "Pages a second": f"{len(paths) / measurement.seconds:.1f}",
                            "Differ": str(sum(found.get(key) != one for key, one in truth.items()))
                            if truth
                            else "-",
                            "Memory": f"{measurement.peak_bytes / 1e6:.0f} MB",
                        }
                    )
    report.print_table(f"{title}: {len(paths)} pages", rows)


def _make_fetched(root: Path, path: str) -> None:
    file = root / path[1:]
    page = lxml.html.fromstring(file.read_text())
    main = page.xpath("//*[@role='main']")[0]
    file.with_suffix(".part").write_text("".join(lxml.html.tostring(one, encoding="unicode") for one in main))
    main[:], main.text = [], None
    main.set("data-fetched", path.removesuffix(".html") + ".part")
    page.body.append(page.makeelement("script", src="/loader.js"))
    file.write_text(lxml.html.tostring(page, encoding="unicode", doctype="<!DOCTYPE html>"))


def _job(urls: list[str], selector: str) -> Job:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    lightpanda = environment().get("GUIDA_LIGHTPANDA") or find_program()
    browsers = {
        "browser": str(find_browser()),
        "flags": chromium_flags(images=False),
        "lightpanda": lightpanda,
    }
    return Job(urls, TABS, browsers | {"port": port, "selector": selector})


def _comparable(records: Records, site: str) -> dict[str, object]:
    return {
        one["url"]: (one["title"], one["text"], {link for link in one["links"] if link.startswith(site)})
        for one in records
    }


def _wrong_prices(price: Callable[[int], str], contenders: list[Contender]) -> dict[str, str]:
    cells = {}
    for contender in contenders:
        with changing_shop.serve_shop(price) as url, temporary_workspace() as workspace:
            truth = {f"{url}/p/{n}": f"${n}" for n in range(changing_shop.PAGES)}
            _, records = contender.run(_job(list(truth), ".price"), workspace)
        cells[contender.label] = str(len(truth.items() - {(one["url"], one["text"]) for one in records}))
    return cells
