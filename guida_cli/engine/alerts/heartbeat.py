"""A task's `heartbeat`. A service that misses a ping can tell of what guida cannot: that the machine is off."""

import asyncio
from urllib.parse import urlsplit

from guida_cli.engine.alerts import sending
from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.errors import UsageError
from guida_cli.network.messages import Request
from guida_cli.rules.schedules.jobs import Job

_SECONDS = 5


class Heartbeat:
    """It pings URL/start at once, and at the end URL or URL/fail, as Healthchecks and its kin expect."""

    def __init__(self, runtime: Runtime, job: Job) -> None:
        self._runtime, self._job = runtime, job
        self._starting = runtime.lifecycle.spawn(self._ping("/start"))

    async def end(self, *, succeeded: bool) -> None:
        await self._starting
        await self._ping("" if succeeded else "/fail")

    async def _ping(self, suffix: str) -> None:
        job = self._job
        try:
            url = urlsplit(
                sending.web_address(str(job.task.heartbeat), f"tasks.{job.name}.heartbeat", job.parameters)
            )
            url = url._replace(path=url.path.rstrip("/") + suffix) if suffix else url
            error = await asyncio.wait_for(sending.request(Request("GET", url.geturl())), _SECONDS)
        except (UsageError, TimeoutError) as failure:
            error = str(failure) or "it did not answer"
        if error:
            self._runtime.reporter.warn(f"{job.name}: its heartbeat was not heard: {error}")
