"""Which proxy a pool's requests go through: the one that it names, or else the environment's."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit

from msgspec import Struct

_PROXY_LOOPBACK = "<-loopback>"
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


class Proxies(Struct, frozen=True):
    """As in Chromium, the environment's proxies are not for loopback, unless `no_proxy` has `<-loopback>`."""

    http: str | None = None
    https: str | None = None
    exceptions: tuple[str, ...] = ()

    @classmethod
    def of(cls, named: str | None) -> Self:
        if named:
            return cls(named, named)
        exceptions = [
            name.lstrip("*.") or "*" for name in re.findall(r"[^,\s]+", _variable("no_proxy") or "")
        ]
        if "*" in exceptions:
            return cls()
        if _PROXY_LOOPBACK not in exceptions:
            exceptions += _LOOPBACK
        http, https = (
            _address(_variable(f"{name}_proxy") or _variable("all_proxy")) for name in ("http", "https")
        )
        return cls(http, https, tuple(name for name in exceptions if name != _PROXY_LOOPBACK))

    @property
    def urls(self) -> list[str]:
        return [url for url in (self.http, self.https) if url]

    @property
    def needs_password(self) -> bool:
        return any(urlsplit(url).username for url in self.urls)

    def for_curl(self, url: str) -> str:
        """Empty for none. As in Chromium, a SOCKS proxy resolves the names."""
        proxy = self.https if url.startswith("https") else self.http
        if not proxy or any(_covers(exception, urlsplit(url)) for exception in self.exceptions):
            return ""
        return proxy.replace("socks5://", "socks5h://", 1)

    def for_chromium(self) -> dict[str, str]:
        """The parameters of `Target.createBrowserContext`."""
        if not self.urls:
            return {}
        chosen = {"http": self.http, "https": self.https}
        servers = [f"{scheme}={without_user(url)}" for scheme, url in chosen.items() if url]
        names = [f"[{name}]" if "::" in name and "/" not in name else name for name in self.exceptions]
        below = [f"*.{name}" for name in names if re.fullmatch(r"[\w.-]*[a-z](:\d+)?", name)]
        return {
            "proxyServer": ";".join(servers),
            "proxyBypassList": ",".join([_PROXY_LOOPBACK, *names, *below]),
        }

    def credentials(self, origin: str) -> dict[str, str]:
        """The user name and password for the proxy that has asked for them."""
        asking = urlsplit(origin)
        for proxy in map(urlsplit, self.urls):
            if proxy.username and proxy.hostname == asking.hostname:
                return {"username": unquote(proxy.username), "password": unquote(proxy.password or "")}
        return {}


def without_user(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _covers(exception: str, url: SplitResult) -> bool:
    """An exception is a network of addresses, or a domain with all below it, perhaps with a port."""
    host = url.hostname or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(exception.strip("[]"), strict=False)
    return any(f".{name}".endswith(f".{exception.lower()}") for name in (host, f"{host}:{url.port}"))


def _variable(name: str) -> str | None:
    return os.environ.get(name) or os.environ.get(name.upper())


def _address(proxy: str | None) -> str | None:
    return proxy and (proxy.replace("socks5h://", "socks5://", 1) if "://" in proxy else f"http://{proxy}")
