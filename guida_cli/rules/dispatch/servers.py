"""Which server a URL belongs to, and how processes divide a server's instances."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from msgspec import Struct

from guida_cli.config.dispatch import ServerConfig


class UrlParts(Struct, frozen=True):
    scheme: str
    host: str
    """With its port, unless that is the scheme's own."""
    path: str


class Claim(Struct, frozen=True):
    """How many of a server's instances one process holds and wants."""

    process_id: str
    held: int = 0
    wanted: int = 0
    served_at: float = 0.0
    """When it last went from no instance to some."""


def url_parts(url: str) -> UrlParts:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return UrlParts(parts.scheme, host, parts.path.rstrip("/") + "/")


_place_of_server = lru_cache(1024)(url_parts)


def server_of(place: UrlParts, servers: Mapping[str, ServerConfig]) -> str | None:
    """Returns the server with the longest URL that the location lies under."""
    found, longest = None, 0
    for name, server in servers.items():
        root = _place_of_server(server.url) if server.url else None
        same_origin = root and (root.scheme, root.host) == (place.scheme, place.host)
        if root and same_origin and place.path.startswith(root.path) and len(root.path) > longest:
            found, longest = name, len(root.path)
    return found


def share(instances: int, mine: Claim, others: Sequence[Claim]) -> int:
    """Returns this process's share. Instances are dealt in turn, first to whoever has gone longest without."""
    claims = sorted((c for c in (mine, *others) if c.wanted), key=lambda c: (c.served_at, c.process_id))
    if not any(other.wanted for other in others):
        return instances if mine.wanted else min(mine.held, instances)
    dealt = dict.fromkeys(claims, 0)
    while instances and (unmet := [claim for claim in claims if dealt[claim] < claim.wanted][:instances]):
        instances -= len(unmet)
        for claim in unmet:
            dealt[claim] += 1
    return dealt.get(mine, 0)
