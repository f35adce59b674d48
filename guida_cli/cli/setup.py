"""Commands that set a workspace and a machine up, and check them."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Literal

from msgspec import json as msgspec_json
from typer import Argument, Exit

from guida_cli.cli import checks, options, output
from guida_cli.cli.options import Json, any_workspace
from guida_cli.config.queues import FILE_NAME, QueuesConfig
from guida_cli.config.schedules import SchedulesConfig
from guida_cli.config.validation import json_schema
from guida_cli.operations import starter

browser = options.group()


def init(
    folder: Annotated[Path | None, Argument(help="By default the one given with -w, else this one.")] = None,
    json: Json = False,
) -> None:
    """In an existing workspace, it adds or refreshes the types and schemas for editors. Your files stay."""
    root = folder or Path(os.environ.get("GUIDA_WORKSPACE") or ".")
    written = starter.write(root)
    if json:
        return output.as_json({"workspace": str(root.resolve()), "written": written})
    if not written:
        return output.say(f"{root.resolve()} is a workspace already, and its files for editors are current.")
    output.say(f"Wrote {', '.join(written)} in {root.resolve()}.")
    if FILE_NAME not in written:
        return None
    steps = [] if root.resolve() == Path.cwd() else [f"cd {shlex.quote(str(root))}"]
    steps += [
        "guida enqueue pages https://example.com/",
        "guida workers start --drain",
        "guida store export results",
    ]
    return output.say("\n".join(["Next:", *steps]))


def check(json: Json = False) -> None:
    """A Python script is imported for that, so its top level runs. Exits with 2 on any problem."""
    workspace = any_workspace()
    problems = checks.problems(workspace)
    if json:
        output.as_json({"ok": not problems, "problems": problems})
    elif not problems:
        output.say(f"All is well: {checks.contents(workspace)}.", "green")
    for problem in problems:
        output.error(problem)
    raise Exit(2 if problems else 0)


def doctor(json: Json = False) -> None:
    """Exits with 2 if something is wrong."""
    findings = checks.examine(any_workspace())
    if json:
        output.as_json(findings)
    else:
        output.table(
            ["Check", "Result", "Detail"], [(f.check, "ok" if f.ok else "failed", f.detail) for f in findings]
        )
        # The table cuts long text short, and what to do comes at the end.
        for finding in findings:
            if not finding.ok and output.cell(finding.detail).endswith("…"):
                output.say(f"\n{finding.detail}")
    raise Exit(0 if all(finding.ok for finding in findings) else 2)


def schema(
    name: Annotated[Literal["queues", "schedules"], Argument(help="The config file.")] = "queues",
    json: Json = False,
) -> None:
    model = QueuesConfig if name == "queues" else SchedulesConfig
    output.json_text(msgspec_json.format(msgspec_json.encode(json_schema(model))).decode())


@browser.command()
def install(json: Json = False) -> None:
    """Get Chromium: Playwright's download, else the system's package. Does nothing if there is a browser."""
    from guida_cli.pages.chromium.install import install_browser

    path = install_browser(output.note)
    output.result({"path": str(path)}, f"The browser is {path}.", json=json)
