"""A relay on loopback that holds every packet back, as a network does."""

import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

Talk = list[bytes | None]
"""A connection's packets in order: the client's as they are, and None for each of the server's."""


@contextmanager
def at_a_distance(port: int, round_trip: float, heard: list[Talk] | None = None) -> Iterator[int]:
    """Yields the port at which `port` is that many seconds away. Adds each connection's packets to `heard`."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                talk: Talk = []
                if heard is not None:
                    heard.append(talk)
                for source, target in (ends, ends[::-1]):
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    packets = queue.SimpleQueue[tuple[float, bytes]]()
                    note = talk.append if source is ends[0] else lambda _, talk=talk: talk.append(None)
                    reading = [source, packets, round_trip / 2, None if heard is None else note]
                    threading.Thread(target=_read, args=reading, daemon=True).start()
                    threading.Thread(target=_write, args=[target, packets], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


def _read(source: socket.socket, packets: queue.SimpleQueue[tuple[float, bytes]], delay: float, note) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            if note:
                note(data)
            packets.put((time.monotonic() + delay, data))
    packets.put((0, b""))


def _write(target: socket.socket, packets: queue.SimpleQueue[tuple[float, bytes]]) -> None:
    with suppress(OSError), target:
        while (packet := packets.get())[1]:
            time.sleep(max(packet[0] - time.monotonic(), 0))
            target.sendall(packet[1])
