"""A relay on loopback that holds every packet back, as a network does."""

import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def at_a_distance(port: int, round_trip: float) -> Iterator[int]:
    """Yields the port at which `port` is that many seconds away."""

    def accept() -> None:
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for source, target in (ends, ends[::-1]):
                    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    packets = queue.SimpleQueue[tuple[float, bytes]]()
                    threading.Thread(
                        target=_read, args=[source, packets, round_trip / 2], daemon=True
                    ).start()
                    threading.Thread(target=_write, args=[target, packets], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]


def _read(source: socket.socket, packets: queue.SimpleQueue[tuple[float, bytes]], delay: float) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            packets.put((time.monotonic() + delay, data))
    packets.put((0, b""))


def _write(target: socket.socket, packets: queue.SimpleQueue[tuple[float, bytes]]) -> None:
    with suppress(OSError), target:
        while (packet := packets.get())[1]:
            time.sleep(max(packet[0] - time.monotonic(), 0))
            target.sendall(packet[1])
