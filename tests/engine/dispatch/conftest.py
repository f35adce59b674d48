import json

import pytest
import tomli_w

from guida_cli.operations.dispatch import dispatches
from tests.harness import until

CHARGE = """
async def main(g):
    answer = await g.http.post(f"URL/{g.input['n']}")
    if not answer.ok:
        raise ValueError(f"refused with {answer.status}")
"""


class Dispatcher:
    """One called `charge`, whose children post their number to the target."""

    def __init__(self, project, target):
        self._project = project
        self._target = target

    def declare(self, total, code=CHARGE, child="child.py", instances=None, **fields):
        project = self._project
        project.write(child, code.replace("URL", self._target.url))
        project.write("records.json", json.dumps([{"n": n} for n in range(total)]))
        table = {"child": child, "source": "records.json", "pause": "20ms", "tick": "200ms"} | fields
        servers = {"pay": {"url": self._target.url, "instances": instances}} if instances else {}
        table = {key: value for key, value in table.items() if value is not None}
        project.write("schedules.toml", tomli_w.dumps({"servers": servers, "dispatchers": {"charge": table}}))

    def run(self, *options, code=0):
        return self._project.json("dispatch", "start", "charge", *options, code=code)

    def start(self, *options):
        process = self._project.start("dispatch", "start", "charge", *options)
        until(lambda: process.output().startswith("d-"), "the id")
        return process

    def do(self, command, *options, code=0):
        return self._project.json("dispatch", command, "charge", *options, code=code)

    @property
    def status(self):
        return dispatches.status(self._project.workspace, "charge")

    def reaches(self, **facts):
        def matching():
            status = self.status
            return all(getattr(status, name) == value for name, value in facts.items()) and status

        return until(matching, f"a dispatch with {facts}")

    def decisions(self):
        return dispatches.monitor(self._project.workspace, "charge").decisions


@pytest.fixture
def charge(project, target):
    return Dispatcher(project, target)
