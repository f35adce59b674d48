"""DevTools messages over a WebSocket, to a remote browser or from Playwright."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from websockets.asyncio.connection import Connection


class SocketLink:
    def __init__(self, socket: "Connection") -> None:
        self._socket = socket
        self._unsent: asyncio.Queue[str | bytes] = asyncio.Queue()

    def write(self, messages: Sequence[str | bytes]) -> None:
        for message in messages:
            self._unsent.put_nowait(message)

    async def run(self, receive: Callable[[bytes], None]) -> None:
        """Until either side closes it."""
        from websockets import ConnectionClosed

        async def send() -> None:
            with suppress(ConnectionClosed):
                while True:
                    await self._socket.send(await self._unsent.get(), text=True)

        sending = asyncio.create_task(send())
        try:
            with suppress(ConnectionClosed):
                while True:
                    receive(await self._socket.recv(decode=False))
        finally:
            sending.cancel()

    async def close(self) -> None:
        await self._socket.close()
