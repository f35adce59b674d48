"""Who a pool is on the network: its cookies, proxy, trust and headers, for tabs and plain requests alike."""

import os
import re
from typing import TYPE_CHECKING

from guida_cli import masking
from guida_cli.config.browser import BrowserOptions
from guida_cli.errors import UsageError
from guida_cli.network import trust
from guida_cli.network.jar import Jar
from guida_cli.network.proxies import Proxies
from guida_cli.network.robots import Robots
from guida_cli.network.session import Session
from guida_cli.rules.patterns import UrlPattern

if TYPE_CHECKING:
    from guida_cli.network.transport import Transport

_VARIABLE = re.compile(r"""\$\{\s*env\(\s*["'](\w+)["']\s*\)\s*\}""")


class Identity:
    def __init__(self, options: BrowserOptions, session: Session | None = None) -> None:
        """Raises UsageError if the options name a CA or a secret that is not there."""
        self.options = options
        self.session = session
        self.proxies = Proxies.of(options.proxy)
        self.robots = Robots(options.user_agent) if options.robots else None
        self.headers = {name.title(): _with_secrets(name, value) for name, value in options.headers.items()}
        self.cookies = [pair.strip() for pair in self.headers.pop("Cookie", "").split(";") if pair.strip()]
        """Those of a Cookie header. They go through the jar, since a browser sets that header by itself."""
        self.blocked = [UrlPattern(pattern) for pattern in options.block]
        self._shared_jar: Jar | None = None
        self._transport: Transport | None = None
        for proxy in self.proxies.urls:
            masking.add_url(proxy)
        if options.ca:
            trust.certificates(options.ca)

    @property
    def transport(self) -> "Transport":
        if not self._transport:
            from guida_cli.network.transport import Transport

            self._transport = Transport(self.options, self.proxies)
        return self._transport

    def blocks(self, url: str) -> bool:
        return any(pattern.matches(url) for pattern in self.blocked)

    def jar(self) -> Jar:
        """The jar for an item that starts now."""
        if self.options.is_isolated:
            return Jar(self.session)
        if not self._shared_jar or self._shared_jar.outdated:
            self._shared_jar = Jar(self.session)
        return self._shared_jar

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()


def _with_secrets(header: str, text: str) -> str:
    """Fills in each `${env('NAME')}` of a header's value, and masks what is secret."""

    def secret(found: re.Match[str]) -> str:
        value = os.environ.get(found[1], "").strip()
        if not (value and value.isprintable()):
            raise UsageError(
                f"browser.headers.{header} needs the secret {found[1]}, on one line, in the environment"
            )
        masking.add(value)
        return value

    filled = _VARIABLE.sub(secret, text)
    masking.add_command([f"{header}: {filled}"])
    return filled
