"""A server that pushes back, on loopback and in a process of its own.

It can limit requests a second, take its time, slow down midway, and go away for a while.
"""

import asyncio
import json
import subprocess
import sys
import time
import urllib.request
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from aiohttp import web

Limiter = Literal["bucket", "fixed", "sliding"]

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Behaviour:
    limit: int = 0
    """Requests a second. Others get a 429 with `Retry-After: 1`."""
    limiter: Limiter = "bucket"
    latency: float = 0.0
    slows_after: int = 0
    """After so many requests, the latency doubles."""
    fails_after: int = 0
    """After so many requests, it closes its port for `outage` seconds."""
    outage: float = 0.0


@dataclass
class Account:
    served: list[int] = field(default_factory=list)
    refusals: int = 0
    most_at_once: int = 0
    slowed_at: float | None = None


@dataclass(frozen=True)
class Target:
    url: str

    def urls(self, pages: int) -> list[str]:
        return [f"{self.url}/page/{number}" for number in range(pages)]

    def account(self) -> Account:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{self.url}/account"
        ) as answer:
            return Account(**json.load(answer))


@contextmanager
def serve_target(behaviour: Behaviour) -> Iterator[Target]:
    command = [sys.executable, "-m", "benchmarks.target", json.dumps(asdict(behaviour))]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield Target(server.stdout.readline().strip())
        finally:
            server.terminate()


class _Limit:
    """Each kind lets a second's worth through at once."""

    def __init__(self, behaviour: Behaviour) -> None:
        self._kind, self._limit = behaviour.limiter, behaviour.limit
        self._admitted = deque([float("-inf")] * self._limit, maxlen=self._limit)
        self._tokens, self._filled_at = float(self._limit), time.time()

    def admits(self, now: float) -> bool:
        if self._kind == "bucket":
            self._tokens = min(self._tokens + (now - self._filled_at) * self._limit, self._limit)
            self._filled_at, admitted = now, self._tokens >= 1
            self._tokens -= admitted
        elif admitted := self._admitted[0] < (int(now) if self._kind == "fixed" else now - 1):
            self._admitted.append(now)
        return admitted


class _Server:
    def __init__(self, behaviour: Behaviour) -> None:
        self._behaviour = behaviour
        self._limit = _Limit(behaviour)
        self._account = Account()
        self._at_once = 0
        self._failing = asyncio.Event()

    async def run(self) -> None:
        loop, handler = asyncio.get_running_loop(), web.Server(self._handle, access_log=None)
        listener = await loop.create_server(handler, HOST, 0)
        port = listener.sockets[0].getsockname()[1]
        print(f"http://{HOST}:{port}", flush=True)
        await self._failing.wait()
        listener.close()
        for connection in handler.connections:
            connection.force_close()
        await asyncio.sleep(self._behaviour.outage)
        await (await loop.create_server(handler, HOST, port)).serve_forever()

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        behaviour, account = self._behaviour, self._account
        if request.path == "/account":
            return web.json_response(asdict(account))
        if not request.path.startswith("/page/"):
            return web.Response(status=404)
        if behaviour.limit and not self._limit.admits(time.time()):
            account.refusals += 1
            return web.Response(status=429, text="Too many requests", headers={"Retry-After": "1"})
        self._at_once += 1
        account.most_at_once = max(account.most_at_once, self._at_once)
        await asyncio.sleep(behaviour.latency * (2 if account.slowed_at else 1))
        self._at_once -= 1
        account.served.append(number := int(request.path.rpartition("/")[2]))
        if len(account.served) == behaviour.slows_after:
            account.slowed_at = time.time()
        if len(account.served) == behaviour.fails_after:
            self._failing.set()
        return web.Response(text=f"<!doctype html><h1>Page {number}</h1>", content_type="text/html")


if __name__ == "__main__":
    asyncio.run(_Server(Behaviour(**json.loads(sys.argv[1]))).run())
