from datetime import datetime
from textwrap import dedent

from guida_cli.config.schedules import parse_schedules
from guida_cli.rules.schedules.jobs import Job


def job_of(lines, name="t"):
    """A task that runs a script, with these further lines."""
    return Job.of(parse_schedules(f'[tasks.{name}]\nprocess = "t.py"\n{dedent(lines)}'), name)


def at(text):
    return datetime.fromisoformat(text).timestamp()


def runs_of(project, name=None, status=None):
    """The oldest first."""
    from guida_cli.store.schedules import schedule_runs

    with project.reading() as tx:
        return schedule_runs.latest(tx, name, None, status=status)[::-1]
