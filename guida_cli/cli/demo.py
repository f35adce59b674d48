"""`guida demo`."""

import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from guida_cli.cli import output
from guida_cli.cli.options import Headed, Json
from guida_cli.cli.process import GRACE_SECONDS
from guida_cli.cli.work import running
from guida_cli.demo import tour
from guida_cli.engine.engine import Engine
from guida_cli.formats.jsontext import loads
from guida_cli.operations.results import results
from guida_cli.operations.work import dead_letters
from guida_cli.operations.work.summary import Summary
from guida_cli.operations.workspace import Workspace

_SHOWN = 8


def demo(
    folder: Annotated[Path, Option("--dir", metavar="DIR", help="Where to keep its workspace.")] = Path(
        "guida-demo"
    ),
    serve: Annotated[bool, Option("--serve", help="Only serve the shop, until Ctrl-C.")] = False,
    port: Annotated[int | None, Option(help=f"By default {tour.PORT}, or any if that is taken.")] = None,
    headed: Headed = False,
    json: Json = False,
) -> None:
    """Some of its pages are rendered by JavaScript, one is flaky and one is broken. All traffic is on loopback."""
    with tour.shop(port) as url:
        if serve:
            output.say(f"The shop is at {url}/. Ctrl-C closes it.")
            time.sleep(10**9)
        workspace = tour.fresh_workspace(folder, url)
        output.note(f"Crawling the shop at {url}, as {folder / 'queues.json'} says. It needs no script.")
        process = running.new_process(workspace, headed=headed, grace=GRACE_SECONDS)

        async def work(engine: Engine) -> Summary:
            await engine.pools.start(workspace.declared_pools(), drain=True)
            return await running.watch_pools(engine)

        summary = process.run(work)
    if json:
        output.as_json(summary)
    elif not (process.pool_error or process.interrupted):
        _show(workspace, summary, folder, url.rpartition(":")[2])
    # The broken page is meant to die.
    process.exit(0 if summary.dead == 1 and not summary.remaining else 1)


def _show(workspace: Workspace, summary: Summary, folder: Path, port: str) -> None:
    products = [loads(bytes(r.data)) for r in results.page(workspace, "products", "key", "asc", _SHOWN, 0)]
    output.say()
    output.say(f"{results.count(workspace, 'products')} products, from {summary.done} pages", "bold green")
    output.table(
        ["Name", "Price", "Stock"], [(p["name"], p["price"], p["stock"]) for p in products] + [("…", "", "")]
    )
    dead = dead_letters.page(workspace, "pages", dead_letters.EVERY, None, 0)
    output.say()
    output.say("The flaky page passed on a retry. The broken one is a dead letter", "bold yellow")
    output.table(
        ["Id", "Attempts", "Error"], [(str(item.id), item.attempts, item.last_error) for item in dead]
    )
    guida = f"{_command()} -w {shlex.quote(str(folder))}"
    output.say()
    output.say("What to type next", "bold")
    steps = {
        f"{guida} store export products -o products.csv": "all the results, for a spreadsheet",
        f"{guida} dead-letter show {dead[0].id if dead else 'ID'}": "each error, and a screenshot",
        f"{_command()} demo --serve --port {port} &": "the shop again",
        f"{guida} crawl {tour.QUEUE}; {guida} store changes products": "a second pass, and what has changed",
        f"{_command()} crawl http://127.0.0.1:{port}/ -o shop/": "any site as Markdown, in one command",
    }
    for command, what in steps.items():
        output.say(f"  # {what}", "dim")
        output.say(f"  {command}")


def _command() -> str:
    """As it was typed, since after `make demo` guida is not on the path."""
    typed = sys.argv[0]
    return "guida" if shutil.which("guida") or typed.endswith(".py") else shlex.quote(typed)
