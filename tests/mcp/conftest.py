"""`guida mcp` in a process of its own, behind the SDK's client, which checks each answer against its schema."""

import asyncio
import json
import os
import signal
from contextlib import asynccontextmanager, suppress

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from guida_cli.mcp.replies import MAX_CHARACTERS
from tests.harness import GUIDA, until


class Session:
    def __init__(self, client, launched):
        self.client = client
        self._launched = launched

    async def __call__(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert not result.is_error, content.text
        assert len(content.text) <= MAX_CHARACTERS
        answer = result.structured_content
        assert json.loads(content.text) == {key: answer[key] for key in answer if key != "exactJson"}
        if "pid" in answer:
            with suppress(psutil.NoSuchProcess):
                self._launched.append(psutil.Process(answer["pid"]))
        return answer

    async def refusal(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result
        return result.content[0].text

    async def every(self, tool, /, **arguments):
        entries, offset = [], 0
        while offset is not None:
            page = await self(tool, **arguments, offset=offset)
            entries, offset = entries + page["items"], page["nextOffset"]
        return entries

    async def drain(self, queue="q"):
        await self("start_pools", queues=[queue])
        await self.ended()
        return await self.pool(queue)

    async def ended(self):
        """Waits for the processes that the tools have started. They are gone only once the server has reaped them."""
        await asyncio.to_thread(until, lambda: not any(process.is_running() for process in self._launched))

    async def pool(self, queue="q", **arguments):
        [pool] = (await self("get_pool_status", queue=queue, **arguments))["items"]
        return pool


@pytest.fixture
def connect(project):
    launched = []

    @asynccontextmanager
    async def connected(*options, mode="auto"):
        arguments = [*GUIDA[1:], "-w", str(project.root), "mcp", *options]
        server = StdioServerParameters(command=GUIDA[0], args=arguments, env=project.env, cwd="/")
        with (project.root / "server.log").open("w+") as log:
            async with Client(stdio_client(server, errlog=log), mode=mode) as client:
                yield Session(client, launched)
            log.seek(0)
            assert log.read() == ""

    yield connected
    for process in launched:
        if process.is_running():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
