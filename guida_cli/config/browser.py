"""The `browser` table of a pool."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Layout = Literal["horizontal", "vertical", "quad"]
Pixels = Annotated[int, Meta(ge=1, le=16384)]


class Viewport(Struct, frozen=True, forbid_unknown_fields=True):
    width: Pixels
    height: Pixels


class BrowserOptions(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    images: Annotated[bool, Meta(description="Whether pages load their images.")] = True
    isolation: Annotated[
        Literal["shared", "item"],
        Meta(description="`item` gives every item fresh cookies and storage."),
    ] = "shared"
    proxy: Annotated[str | None, Meta(description="Such as http://user:password@host:3128.")] = None
    user_agent: Annotated[str | None, Meta(description="The User-Agent to send.")] = None
    viewport: Annotated[Viewport | None, Meta(description="The page's size in pixels.")] = None
    locale: Annotated[str | None, Meta(description="A language tag, such as de-DE.")] = None
    robots: Annotated[bool, Meta(description="Whether to refuse URLs that robots.txt disallows.")] = False
