"""The contenders that work through a real site. Each gives a record for each page, with at least its `url`."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.measure import Measurement, measure
from benchmarks.peers import Peer
from benchmarks.workspace import Workspace

PROGRAMS = Path(__file__).parent
# The manuals have broken links, which are dead letters.
_DONE = (0, 1)

Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Job:
    urls: list[str]
    """To start from. A contender that follows no links gets them all."""
    workers: int
    settings: dict[str, Any] = field(default_factory=dict)
    """For a peer's program."""


@dataclass(frozen=True)
class GuidaScript:
    """`enqueue` and `workers start --drain`, timed together."""

    label: str
    script: str
    render: str = "http"

    def run(self, job: Job, workspace: Workspace) -> tuple[Measurement, Records]:
        shutil.copy(PROGRAMS / self.script, workspace.path)
        pool = {"queue": "pages", "script": self.script, "concurrency": job.workers, "throttle": 0}
        workspace.write_json(
            "queues.json", {"pools": [pool | {"browser": {"render": self.render, "images": False}}]}
        )
        urls = workspace.write_json_lines(
            "urls.jsonl", ({"url": url, "selector": job.settings.get("selector")} for url in job.urls)
        )
        measurement = measure(
            workspace.guida("enqueue", "pages", "--file", urls, "--key", "url", "--again")
        ) + measure(
            workspace.guida("workers", "start", "--drain", "--json"), exit_codes=_DONE, sample_every=0.7
        )
        return measurement, _stored(workspace, "pages")


@dataclass(frozen=True)
class GuidaCrawl:
    label: str

    def run(self, job: Job, workspace: Workspace) -> tuple[Measurement, Records]:
        # The peers keep pages that are copies of each other, so guida must too.
        options = f"--render http --throttle 0 --concurrency {job.workers} --keep-copies --save pages".split()
        measurement = measure(
            workspace.guida("crawl", *job.urls, *options), exit_codes=_DONE, sample_every=0.7
        )
        return measurement, _stored(workspace, "pages")


@dataclass(frozen=True)
class PeerProgram:
    """One command that reads the job from a file, and writes its records to results.jsonl."""

    label: str
    peer: Peer
    program: str

    def run(self, job: Job, workspace: Workspace) -> tuple[Measurement, Records]:
        job_file = workspace.write_json(
            "job.json", {"urls": job.urls, "workers": job.workers, **job.settings}
        )
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "CRAWL4_AI_BASE_DIRECTORY": str(workspace.path)}
        measurement = measure(
            [self.peer.interpreter, PROGRAMS / self.program, job_file],
            cwd=workspace.path,
            env=self.peer.env | offline | {"LIGHTPANDA_DISABLE_TELEMETRY": "true"},
            sample_every=0.7,
        )
        return measurement, [
            json.loads(line) for line in (workspace.path / "results.jsonl").read_bytes().splitlines()
        ]


Contender = GuidaScript | GuidaCrawl | PeerProgram


def _stored(workspace: Workspace, collection: str) -> Records:
    lines = measure(workspace.guida("store", "export", collection)).stdout.split("\n")
    return [json.loads(line)["data"] for line in lines if line]
