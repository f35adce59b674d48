"""The contenders of the `pages` benchmark. Each reads the `h1` of every URL in a job."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.measure import Command, Measurement, measure
from benchmarks.peers import NODE, Peer, node_peer, python_peer
from benchmarks.site import HOST, Rendering
from benchmarks.workspace import Workspace
from guida_cli.pages.chromium.flags import flags

PROGRAMS = Path(__file__).parent
TABS = 4


@dataclass(frozen=True)
class Job:
    urls: list[str]
    rendering: Rendering
    images: bool
    browser: str
    tabs: int = TABS


@dataclass(frozen=True)
class Outcome:
    measurement: Measurement
    titles: list[tuple[str, str | None]]  # Each result's URL and title, doubles included.


@dataclass(frozen=True)
class Guida:
    """The three commands that a user types, timed together."""

    label: str
    script: str
    isolation: Literal["shared", "item"] = "shared"
    render: Literal["browser", "http"] = "browser"

    def run(self, job: Job, workspace: Workspace) -> Outcome:
        shutil.copy(PROGRAMS / self.script, workspace.path)
        browser = {"images": job.images, "isolation": self.isolation, "render": self.render}
        pool = {
            "queue": "pages",
            "script": self.script,
            "concurrency": job.tabs,
            "throttle": 0,
            "browser": browser,
        }
        workspace.write_json("queues.json", {"pools": [pool]})
        urls = workspace.write_json_lines("urls.jsonl", ({"url": url} for url in job.urls))

        measurement = (
            measure(workspace.guida("enqueue", "pages", "--file", urls))
            + measure(workspace.guida("workers", "start", "--drain"), env={"GUIDA_BROWSER": job.browser})
            + measure(workspace.guida("store", "export", "results"))
        )
        results = [json.loads(line)["data"] for line in measurement.stdout.splitlines()]
        return Outcome(measurement, [(result["url"], result.get("title")) for result in results])


@dataclass(frozen=True)
class PeerProgram:
    """One command that reads the job from a file and prints its results as JSON Lines."""

    label: str
    peer: Peer
    program: str
    arguments: tuple[str, ...] = ()

    def run(self, job: Job, workspace: Workspace) -> Outcome:
        job_file = workspace.write_json("job.json", {**vars(job), "flags": chromium_flags(images=job.images)})
        command: Command = [self.peer.interpreter, PROGRAMS / self.program, job_file, *self.arguments]
        if job.browser and sys.platform == "linux":
            command = ["chrt", "--batch", "0", *command]  # As guida schedules its own browser.
        measurement = measure(command, cwd=workspace.path, env=self.peer.env)
        results = map(json.loads, measurement.stdout.splitlines())
        return Outcome(measurement, [(result["url"], result.get("title")) for result in results])


def chromium_flags(*, images: bool) -> list[str]:
    return [
        # Any gain from guida's choice of flags is the peers' too, and images go off the same way.
        *flags(headed=False, images=images),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        # Whatever Chromium may want from the internet, it reaches nothing but the site.
        f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
        "--no-proxy-server",
    ]


def _crawlee() -> PeerProgram:
    peer = python_peer("crawlee")
    return PeerProgram(f"Crawlee for Python {peer.version}", peer, "crawlee_crawler.py")


def _puppeteer_cluster(remark: str = "", *arguments: str) -> PeerProgram:
    peer = node_peer("puppeteer-cluster")
    return PeerProgram(f"puppeteer-cluster {peer.version}{remark}", peer, "puppeteer_cluster.cjs", arguments)


Contender = Guida | PeerProgram

# Made on demand, so that a peer that does not run is not installed.
CONTENDERS: dict[str, Callable[[], Contender]] = {
    "guida": lambda: Guida("guida, JavaScript", "guida_script.js"),
    "guida-python": lambda: Guida("guida, Python", "guida_script.py"),
    "guida-isolated": lambda: Guida('guida, JavaScript, `isolation: "item"`', "guida_script.js", "item"),
    "crawlee": _crawlee,
    "puppeteer-cluster": _puppeteer_cluster,
    "puppeteer-reused": lambda: _puppeteer_cluster(", custom tab reuse", "reuse-tabs"),
    "devtools": lambda: PeerProgram("Bare DevTools, the limit", Peer("", NODE, {}), "bare_devtools.cjs"),
}

# The peers with their built-in ways of working. The fastest of them is the baseline of every ratio.
PEERS = ("crawlee", "puppeteer-cluster")
