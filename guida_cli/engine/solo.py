"""A task that runs by itself, as a scheduled run's attempt or a producer does."""

import asyncio
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guida_cli.engine import outcomes
from guida_cli.engine.outcomes import Outcome
from guida_cli.engine.runner import Crew
from guida_cli.scripting import hosts
from guida_cli.scripting.hosts import Script
from guida_cli.store import tasks

if TYPE_CHECKING:
    from guida_cli.engine.engine import Engine


async def run(
    engine: "Engine", script: Script, start: tasks.Start, input: Any, timeout: float | None
) -> Outcome:
    task_id = await engine.committer.submit(tasks.start, start)
    crew = Crew(engine, script)
    try:
        with engine.pools.fed():
            outcome = await crew.workers[0].run(task_id, start.name, timeout=timeout, input=input)
            await engine.committer.submit(outcomes.land, outcome)
        return outcome
    finally:
        await crew.close()


async def load(engine: "Engine", name: str) -> Script:
    """The script as it is now. A Python module is made anew, so that no run inherits another's globals."""
    root = engine.workspace.root
    if not (name.lower().endswith(".js") and (root / name).is_file()):
        return engine.load(name)
    facts = (root / name).stat()
    return await asyncio.to_thread(_checked, root, name, (facts.st_ctime_ns, facts.st_size))


@lru_cache(maxsize=1024)
def _checked(root: Path, name: str, version: tuple[int, int]) -> Script:
    """Checking JavaScript starts Node, so it is done once for each version of a file."""
    return hosts.load(root, name)
