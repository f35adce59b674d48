"""Setting the demo up: the shop, and a workspace with its first page queued."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path

from guida_cli.demo.shop import serve_shop
from guida_cli.errors import UsageError
from guida_cli.formats.record import record_from_argument
from guida_cli.operations import enqueueing, starter
from guida_cli.operations.workspace import Workspace

PORT = 8765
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
    """Creates the demo's workspace with an empty store. Scripts from an earlier demo stay, as they may be edited."""
    if not (folder / _MARK).exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use, and not by a demo; choose another folder with --dir")
    starter.write(folder, files("guida_cli.demo") / "workspace")
    (folder / _MARK).touch()
    workspace = Workspace(folder)
    shutil.rmtree(workspace.state_dir, ignore_errors=True)
    first_page = record_from_argument(f"{shop_url}/page/1")
    enqueueing.enqueue_records(workspace, "pages", [first_page], enqueueing.Plan(key_field="url"), str)
    return workspace
