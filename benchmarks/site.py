"""The benchmark site, on loopback and in a process of its own.

`/server/N` is rendered by the server and `/fetch/N` by a script in the page. Both end up with
`catalogue.title(N)` as their `h1`. To look around, run `python -m benchmarks.site`, which prints its URL.
"""

import asyncio
import http.client
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from aiohttp import web

from benchmarks import catalogue

Rendering = Literal["server", "fetch"]

HOST = "127.0.0.1"
REVALIDATE = {"Cache-Control": "no-cache"}
KEEP = {"Cache-Control": "public, max-age=86400"}
WARM_UP_SHARE = 0.1


@dataclass
class Traffic:
    """What the site has been asked for."""

    page_times: list[float] = field(default_factory=list)
    images: int = 0

    def steady_rate(self) -> float:
        """Pages a second once the client is warm: its start, its first pages and its exit are left out."""
        times = self.page_times[int(len(self.page_times) * WARM_UP_SHARE) :]
        return (len(times) - 1) / (times[-1] - times[0])


@dataclass(frozen=True)
class Site:
    port: int

    def titles(self, rendering: Rendering, pages: int) -> dict[str, str]:
        """The URLs of so many pages, each with its right title."""
        return {f"http://{HOST}:{self.port}/{rendering}/{n}": catalogue.title(n) for n in range(pages)}

    def traffic(self) -> Traffic:
        with closing(http.client.HTTPConnection(HOST, self.port)) as connection:
            connection.request("GET", "/traffic")
            return Traffic(**json.load(connection.getresponse()))


@contextmanager
def serve_site() -> Iterator[Site]:
    command = [sys.executable, "-m", "benchmarks.site"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield Site(port=int(server.stdout.readline().rpartition(":")[2]))
        finally:
            server.terminate()


def _answer(request: web.BaseRequest, traffic: Traffic) -> web.Response:
    match request.path.split("/")[1:]:
        case ["image", name]:
            traffic.images += 1
            return web.Response(body=catalogue.image(name), content_type="image/png", headers=KEEP)
        case ["server" | "fetch" as rendering, number] if number.isdecimal():
            traffic.page_times.append(time.monotonic())
            page = catalogue.server_rendered_page if rendering == "server" else catalogue.fetch_rendered_page
            return web.Response(text=page(int(number)), content_type="text/html", headers=REVALIDATE)
        case ["api", number] if number.isdecimal():
            return web.json_response({"html": catalogue.content(int(number))}, headers=REVALIDATE)
        case ["static", "site.css"]:
            return web.Response(text=catalogue.STYLESHEET, content_type="text/css", headers=KEEP)
        case ["static", "site.js"]:
            return web.Response(text=catalogue.script(), content_type="text/javascript", headers=KEEP)
        case ["traffic"]:
            return web.json_response(asdict(traffic))
    return web.Response(status=404)


async def _serve() -> None:
    traffic = Traffic()

    async def handle(request: web.BaseRequest) -> web.Response:
        return _answer(request, traffic)

    # aiohttp's low-level server has no router or log, so it leaves the cores to the clients.
    server = await asyncio.get_running_loop().create_server(web.Server(handle, access_log=None), HOST, 0)
    print(f"http://{HOST}:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve())
