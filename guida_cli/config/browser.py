"""The `browser` table of a pool."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import SplitResult, urlsplit

from msgspec import Meta, Struct, structs

from guida_cli.masking import MASK

Layout = Literal["horizontal", "vertical", "quad"]
Render = Literal["browser", "http", "light", "auto"]
Pixels = Annotated[int, Meta(ge=1, le=16384)]


class Viewport(Struct, frozen=True, forbid_unknown_fields=True):
    width: Pixels
    height: Pixels


class BrowserOptions(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    images: Annotated[bool, Meta(description="Whether pages load their images.")] = True
    isolation: Annotated[
        Literal["shared", "item"] | None,
        Meta(
            description="`item` gives every item fresh cookies and storage. "
            "It is the default for a dispatcher or a batch with no `session`; elsewhere `shared` is."
        ),
    ] = None
    proxy: Annotated[str | None, Meta(description="Such as http://user:password@host:3128.")] = None
    user_agent: Annotated[str | None, Meta(description="The User-Agent to send.")] = None
    viewport: Annotated[Viewport | None, Meta(description="The page's size in pixels.")] = None
    locale: Annotated[str | None, Meta(description="A language tag, such as de-DE.")] = None
    robots: Annotated[
        bool | None,
        Meta(description="Whether to refuse URLs that robots.txt disallows. Only a crawl does by default."),
    ] = None
    session: Annotated[
        str | None,
        Meta(description="A sign-in that `guida login` saved, or a Playwright storage_state file."),
    ] = None
    login: Annotated[
        str | None, Meta(description="A script that signs in, when there is no session yet.")
    ] = None
    signed_out: Annotated[
        Annotated[str, Meta(min_length=1)] | None,
        Meta(
            description="A selector for what only the sign-in page shows. On such a page, guida signs in again."
        ),
    ] = None
    ca: Annotated[str | None, Meta(description="A file with the certificates of a private CA to trust.")] = (
        None
    )
    insecure: Annotated[bool, Meta(description="Whether to accept any certificate.")] = False
    headers: Annotated[
        dict[str, str],
        Meta(description="Headers for the item's own origin. A value may hold ${env('NAME')}."),
    ] = {}
    block: Annotated[
        list[Annotated[str, Meta(min_length=1)]], Meta(description="URL patterns that pages may not load.")
    ] = []
    endpoint: Annotated[str | None, Meta(description="A remote Chromium's DevTools URL.")] = None
    render: Annotated[
        Render,
        Meta(
            description="`http` reads fetched HTML. `light` runs its JavaScript in Lightpanda. "
            "`auto` learns the cheapest way that gives Chromium's answer."
        ),
    ] = "browser"

    @property
    def is_isolated(self) -> bool:
        return self.isolation == "item"

    @property
    def session_name(self) -> str | None:
        """With only a login script, the session is named after that."""
        if self.session or not self.login:
            return self.session
        return re.sub(r"[^A-Za-z0-9_]+", "-", self.login).strip("-_")[-100:].lstrip("-_")

    def for_independent_runs(self) -> Self:
        """Returns the options of a dispatch or a batch, whose records share cookies only if the config says so."""
        return self if self.isolation or self.session_name else structs.replace(self, isolation="item")

    def __post_init__(self) -> None:
        if self.proxy is not None:
            _check_proxy(self.proxy)
        for name, value in self.headers.items():
            _check_header(name, value)
        if self.session is not None:
            check_session_name(self.session)
        if self.endpoint is not None:
            _check_endpoint(self.endpoint)
        if self.user_agent is not None and not (self.user_agent.isascii() and self.user_agent.isprintable()):
            raise ValueError("userAgent must be one line of ASCII text")
        if self.locale is not None and not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{1,8})*", self.locale):
            raise ValueError(f"locale must be a language tag such as de-DE, not {self.locale!r}")

    def without_credentials(self) -> "BrowserOptions":
        """As it may be stored. Of an address that could hold a password or a token, only the host is left."""
        proxy, endpoint = bare_address(self.proxy), bare_address(self.endpoint)
        return structs.replace(
            self, proxy=proxy, endpoint=endpoint, headers=dict.fromkeys(self.headers, MASK)
        )

    @property
    def withheld(self) -> list[str]:
        """The keys that `without_credentials` has changed."""
        addresses = [key for key in ("proxy", "endpoint") if f"//{MASK}@" in (getattr(self, key) or "")]
        return addresses + ["headers"] * bool(self.headers)


def bare_address(url: str | None) -> str | None:
    parts = urlsplit(url or "")
    if "@" in parts.netloc or parts.path.strip("/") or parts.query:
        return f"{parts.scheme}://{MASK}@{parts.netloc.rpartition('@')[2]}"
    return url


def check_session_name(name: str) -> str:
    """Checks that a session's name is safe as a file name. One that ends in .json may lie in a folder."""
    is_file = re.fullmatch(r"(\.?[\w@-][\w.@ -]*/)*[\w.@ -]+\.json", name)
    if not (is_file or re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}", name)):
        raise ValueError(
            "a session's name is up to 100 letters, digits and _ . @ -, and starts with a letter or digit, "
            f"or the path of a .json file in the workspace, not {name!r:.80}"
        )
    return name


def _parts_of(url: str, *schemes: str) -> SplitResult | None:
    """Splits a URL, or returns None if it is malformed. No message may repeat it, as it can hold a password."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return None
    return parts if host and parts.scheme in schemes and not parts.fragment else None


def _check_header(name: str, value: str) -> None:
    if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name) or not (
        value.isascii() and value.isprintable()
    ):
        raise ValueError(
            f"the header {name!r:.80} must have a plain name, and one line of ASCII text as its value"
        )
    if name.lower() in (
        "host",
        "content-length",
        "connection",
        "transfer-encoding",
        "accept-encoding",
    ):
        raise ValueError(f"the header {name} cannot be set, since a browser sets it by itself")


def _check_endpoint(endpoint: str) -> None:
    if not _parts_of(endpoint, "http", "https", "ws", "wss"):
        raise ValueError(
            "endpoint must be a DevTools URL such as http://host:9222, with http, https, ws or wss, "
            "and with any special characters in a password or token percent-encoded"
        )


def _check_proxy(proxy: str) -> None:
    parts = _parts_of(proxy, "http", "https", "socks5")
    if not parts or parts.path.strip("/") or parts.query:
        raise ValueError(
            "proxy must look like http://user:password@host:3128, with http, https or socks5, "
            "and with any special characters in the password percent-encoded"
        )
    if parts.scheme == "socks5" and parts.username:
        raise ValueError(
            "proxy cannot have a user name with socks5: Chromium signs in to http(s) proxies only"
        )
