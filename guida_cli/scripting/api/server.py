"""`g.server`: holding a server's instance around work that is not a request."""

from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.traits import Does, does


class Server:
    """The servers of schedules.toml. `g.http` and `g.nav` take an instance by themselves."""

    def __init__(self, context: ExecutionContext) -> None:
        self._context = context

    @does(Does.TAKE_SERVER)
    async def acquire(self, name: str) -> None:
        """Waits for an instance, and holds it until it is released or the script ends."""
        self._context.check_open()
        await self._context.requests.acquire(name)

    @does(Does.NOTHING)
    async def release(self, name: str) -> None:
        """Gives the instance back."""
        self._context.check_open()
        self._context.requests.release(name)
