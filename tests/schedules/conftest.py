import json
from datetime import datetime
from textwrap import dedent

import pytest

from guida_cli.config.schedules import parse_schedules
from guida_cli.rules.schedules.jobs import Job


def job_of(lines, name="t"):
    """A task that runs a script, with these further lines."""
    return Job.of(parse_schedules(f'[tasks.{name}]\nprocess = "t.py"\n{dedent(lines)}'), name)


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def declare(project):
    """Writes schedules.toml, and files named as keyword arguments: `job_py` is job.py."""

    def write(toml, **files):
        for name, text in files.items():
            project.write(".".join(name.rsplit("_", 1)), text if isinstance(text, str) else json.dumps(text))
        project.write("schedules.toml", toml)

    return write


def runs_of(project, name=None, status=None):
    """The oldest first."""
    from guida_cli.store.schedules import schedule_runs

    with project.reading() as tx:
        return schedule_runs.latest(tx, name, None, status=status)[::-1]
