"""POSTs over HTTP/2, to a server that retires its connections or hangs up."""

import asyncio
import ssl
import struct
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest

from tests.network.test_sending import client, facts

DATA, HEADERS, SETTINGS, GOAWAY = 0, 1, 4, 7
END_STREAM = ACK = 1
END_HEADERS = 4
STATUS_200 = b"\x88"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=a -out cert -keyout key"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert", folder / "key")
    context.set_alpn_protocols(["h2"])
    return context


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


@asynccontextmanager
async def serving(tls, react):
    """`react(stream, body)` is given each whole request. It returns the frames to send, or None to hang up."""

    async def talk(reader, writer):
        bodies = {}
        with suppress(OSError, asyncio.IncompleteReadError):
            await reader.readexactly(24)
            writer.write(frame(SETTINGS, 0, 0) + frame(SETTINGS, ACK, 0))
            while head := await reader.readexactly(9):
                kind, flags, stream = struct.unpack(">BBI", head[3:])
                payload = await reader.readexactly(int.from_bytes(head[:3]))
                bodies[stream] = bodies.get(stream, b"") + (payload if kind == DATA else b"")
                if kind in (DATA, HEADERS) and flags & END_STREAM:
                    if (frames := react(stream, bodies[stream])) is None:
                        break
                    writer.write(frames)
        writer.transport.abort()

    async with await asyncio.start_server(talk, "127.0.0.1", 0, ssl=tls) as server:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/"


def served(stream):
    return frame(HEADERS, END_STREAM | END_HEADERS, stream, STATUS_200)


def retired_after(stream):
    return frame(GOAWAY, 0, 0, struct.pack(">II", stream, 0))


async def test_a_post_that_was_not_processed_is_sent_again(tls):
    seen = []

    def react(stream, body):
        seen.append(body)
        return served(stream) if stream == 1 else retired_after(1)

    async with serving(tls, react) as url, client(insecure=True) as http:
        replies = [await http("POST", url, {}, body, 30) for body in (b"a", b"b")]
    assert ([reply.status for reply in replies], seen) == ([200, 200], [b"a", b"b", b"b"])


async def test_a_post_that_is_never_processed_was_turned_away(tls):
    async with serving(tls, lambda *_: retired_after(0)) as url, client(insecure=True) as http:
        assert (await http("POST", url, {}, b"a", 30)).was_turned_away()


@pytest.mark.parametrize("body", [b"a", None])
async def test_a_post_is_not_sent_again_when_a_connection_that_it_shares_breaks(tls, body):
    seen = []

    def react(stream, body):
        seen.append(body)
        return None if body == b"last" else b"" if len(seen) == 1 else served(stream)

    async with serving(tls, react) as url, client(insecure=True) as http:
        first = asyncio.create_task(http("POST", url, {}, body, 1))
        while not seen:
            await asyncio.sleep(0.01)
        assert facts(await http("POST", url, {}, b"last", 30)) == facts(await first) == (None, True, False)
    assert seen == [body or b"", b"last"]
