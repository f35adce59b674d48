"""`g.server`: holding a server's instance around work that is not a request."""

from guida_cli.scripting.scope import Scope


class Server:
    """The servers of schedules.toml. `g.http` and `g.nav` take an instance by themselves."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    async def acquire(self, name: str) -> None:
        """Waits for an instance, and holds it until it is released or the script ends."""
        self._scope.check_open()
        await self._scope.traffic.acquire(name)

    async def release(self, name: str) -> None:
        """Gives the instance back."""
        self._scope.check_open()
        self._scope.traffic.release(name)
