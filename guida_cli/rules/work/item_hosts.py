"""Which host an item will ask, as far as its data tells. Checkouts go by it."""

import json
import re
from functools import lru_cache

import ada_url

_ORIGIN = re.compile(r'"(https?:\\?/\\?/(?:[^/?#"\\\s]+|\\u\w{4})++)', re.IGNORECASE)


def host_of(data: str) -> str:
    """The host of the only URL in an item's JSON text, or else of its `url`. Empty if there is no telling."""
    if "://" not in data and ":\\/" not in data:
        return ""
    origins = _ORIGIN.findall(data)
    if len(origins) > 1 and len(set(origins)) > 1:
        origins = _ORIGIN.findall(json.dumps(_url_in(data)))
    return _host(origins[0]) if origins else ""


def _url_in(data: str) -> str:
    try:
        value = json.loads(data)
        value = value.get("payload", value) if "itemId" in value else value
        return next(url for name, url in value.items() if name.lower() == "url" and isinstance(url, str))
    except (ValueError, RecursionError, AttributeError, StopIteration):
        return ""


@lru_cache(maxsize=1024)
def _host(origin: str) -> str:
    try:
        return ada_url.URL(json.loads(f'"{origin}"')).host
    except ValueError:
        return ""
