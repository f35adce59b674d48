"""A workspace with a queue of trivial items, and the checks on its results."""

import json
import os
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from benchmarks.contenders.items import FOLDER
from benchmarks.measure import BenchmarkError, Measurement, measure
from benchmarks.workspace import Workspace

_STAMP = """
import time

async def main(g):
    g.store.put("delays", g.input, time.time())
    g.queue.commit()
"""
_ENQUEUE = """
import time

def main(g):
    for n in range(g.input):
        time.sleep(0.1 + n % 7 * 0.003)
        before = time.time()
        g.queue.enqueue("items", n)
        g.store.put("sent", n, before)
"""


@dataclass(frozen=True)
class TrivialQueue:
    workspace: Workspace
    env: Mapping[str, str] = field(default_factory=dict)

    def guida(self, *arguments: str) -> Measurement:
        return measure(self.workspace.guida(*arguments), env=self.env)

    def declare(self, script: str, workers: int) -> None:
        pool = {"queue": "items", "script": str(FOLDER / script), "concurrency": workers, "throttle": 0}
        self.workspace.write_json("queues.json", {"pools": [pool]})

    def fill(self, items: int, **fields: object) -> None:
        file = self.workspace.write_json_lines("items.jsonl", ({"n": n, **fields} for n in range(items)))
        self.guida("enqueue", "items", "--file", str(file))

    def start(self, *options: str) -> subprocess.Popen[bytes]:
        env = {name: value for name, value in os.environ.items() if not name.startswith("GUIDA_")}
        command = self.workspace.guida("workers", "start", *options)
        quiet = subprocess.DEVNULL
        return subprocess.Popen(command, env={**env, **self.env}, stdout=quiet, stderr=quiet)

    def results(self, collection: str) -> dict[str, object]:
        rows = map(json.loads, self.guida("store", "export", collection).stdout.splitlines())
        return {row["key"]: row["data"] for row in rows}

    def check(self, items: int) -> None:
        if self.results("results") != {str(n): {"double": 2 * n} for n in range(items)}:
            raise BenchmarkError("guida's results are wrong or incomplete.")

    def pickup_seconds(self, samples: int) -> list[float]:
        """From just before an enqueue in one process to the script's first line in an idle other. Sorted."""
        self.declare(str(self.workspace.write("stamp.py", _STAMP)), 1)
        self.workspace.write("send.py", _ENQUEUE)
        with self.start() as pool:
            try:
                while json.loads(self.guida("workers", "status", "--json").stdout)[0]["state"] != "idle":
                    time.sleep(0.1)
                self.guida("run", "send.py", "--input", str(samples))
            finally:
                pool.terminate()
        sent = self.results("sent")
        return sorted(at - sent[n] for n, at in self.results("delays").items())
