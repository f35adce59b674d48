"""A server for every address of 127.0.0.0/8, in a process of its own. The path says how it behaves.

| Path | Answer |
|---|---|
| `/well/N` | A page, after 50 ms |
| `/slow/N` | A page, after 10 s |
| `/limited/N` | One page in 5 s for each host, and 429 otherwise |
| `/down/N` | One page for each host, and from then on 502 for everything |
| `/linked/KNOWN/N` | A page with 500 links to the first KNOWN of its kind |
| `/linked/KNOWN/` | A page with no links. `/robots.txt` names sitemaps of all KNOWN |
| `/times` | When each of the `well` and `linked` pages was served, once the last sitemap has been taken in |
"""

import asyncio
import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import uvloop
from aiohttp import web

LINKS = 500
_SITEMAP_URLS = 50_000


@contextmanager
def serve_many() -> Iterator[int]:
    """Yields its port."""
    command = [sys.executable, "-m", "benchmarks.many_sites"]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            yield int(server.stdout.readline())
        finally:
            server.terminate()


def page_times(port: int) -> list[float]:
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/times") as answer:
        times: list[float] = json.load(answer)
        return times


class _Sites:
    def __init__(self) -> None:
        self._times: list[float] = []
        self._down: set[str] = set()
        self._served_at: dict[str, float] = {}
        self._known = 0
        self._all_known_at = 0.0

    async def answer(self, request: web.BaseRequest) -> web.Response:
        host, now, body = request.host, time.monotonic(), f"<h1>{request.path}</h1>"
        if host in self._down:
            return web.Response(status=502)
        match request.path.split("/")[1:]:
            case ["times"]:
                return web.json_response(self._times)
            case ["well", _]:
                await asyncio.sleep(0.05)
                self._times.append(now)
            case ["slow", _]:
                await asyncio.sleep(10)
            case ["down", _]:
                self._down.add(host)
            case ["limited", _] if now - self._served_at.get(host, -5) < 5:
                return web.Response(status=429, headers={"Retry-After": "5"})
            case ["limited", _]:
                self._served_at[host] = now
            case ["linked", known, number] if number:
                self._times += [now] * (now > self._all_known_at)
                chosen = random.Random(number).sample(range(int(known)), min(LINKS, int(known)))
                body += "".join(f'<p><a href="/linked/{known}/{n}">Article {n}</a></p>' for n in chosen)
            case ["robots.txt"]:
                return web.Response(text=f"Sitemap: http://{host}/index.xml")
            case ["linked", known, _]:
                self._known = int(known)
            case ["index.xml"]:
                maps = (f"http://{host}/sitemap/{n}" for n in range(0, self._known, _SITEMAP_URLS))
                body = f"<sitemapindex>{''.join(f'<sitemap><loc>{url}</loc></sitemap>' for url in maps)}</sitemapindex>"
            case ["sitemap", first]:
                self._all_known_at = now + 5 * (self._known > _SITEMAP_URLS)
                numbers = range(int(first), min(int(first) + _SITEMAP_URLS, self._known))
                body = "".join(f"http://{host}/linked/{self._known}/{n}\n" for n in numbers)
        return web.Response(text=body, content_type="text/html")


async def _serve() -> None:
    listener = socket.socket()
    # Bound to the device, so that every loopback address reaches it and nothing else does.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("0.0.0.0", 0))
    handler = web.Server(_Sites().answer, access_log=None)
    server = await asyncio.get_running_loop().create_server(handler, sock=listener, backlog=4096)
    print(listener.getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve())
