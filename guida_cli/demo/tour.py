"""Setting the demo up: the shop, and a workspace that declares a crawl of it."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from guida_cli.demo.shop import serve_shop
from guida_cli.errors import UsageError
from guida_cli.operations.results import results
from guida_cli.operations.workspace import Workspace

PORT = 8765
QUEUE = "pages"
_MARK = ".guida-demo"


@contextmanager
def shop(port: int | None) -> Iterator[str]:
    with ExitStack() as stack:
        try:
            url = stack.enter_context(serve_shop(PORT if port is None else port))
        except UsageError:
            if port is not None:
                raise
            url = stack.enter_context(serve_shop())
        yield url


def fresh_workspace(folder: Path, shop_url: str) -> Workspace:
    """Creates the demo's workspace, with an empty store and one crawl."""
    if not (folder / _MARK).exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use, and not by a demo; choose another folder with --dir")
    fields = {"name": "h1", "price": ".price", "stock": ".stock"}
    extract = {"collection": "products", "match": "/product/*", "fields": fields, "required": ["name"]}
    pool = {"queue": QUEUE, "concurrency": 3, "throttle": 180, "maxRetries": 2, "retryDelay": "500ms"}
    pool |= {"layout": "horizontal", "crawl": {"start": [f"{shop_url}/"], "extract": [extract]}}
    results.to_file(folder / _MARK, lambda _: 0)
    (folder / "queues.json").write_text(json.dumps({"pools": [pool]}, indent=2) + "\n")
    workspace = Workspace(folder)
    shutil.rmtree(workspace.state_dir, ignore_errors=True)
    return workspace
