"""`guida crawl`."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Literal, get_args

from msgspec import structs
from typer import Argument, Option

from guida_cli.cli.options import Detach, Grace, Headed, Json, any_workspace
from guida_cli.cli.results.exporting import Format
from guida_cli.config.crawls import FieldType, LinkStyle
from guida_cli.config.queues import MAX_CONCURRENCY
from guida_cli.errors import UsageError

_WHERE, _WHAT, _HOW = "Where it goes", "What it stores", "How"
_OTHER_TYPE_NAMES = "int integer float decimal num money currency str string bool boolean array datetime md"
Texts = list[str] | None


def _option(panel: str, metavar: str, help: str, *names: str, **limits: Any) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **limits)


def crawl(
    start: Annotated[list[str], Argument(metavar="URL...|NAME", help="Where to begin, or a declared crawl.")],
    file: Annotated[
        str | None, _option(_WHAT, "PATH", "A file, or a folder for Markdown.", "--output", "-o")
    ] = None,
    format: Annotated[Format | None, Option(help="By default as -o says.", rich_help_panel=_WHAT)] = None,
    match: Annotated[Texts, _option(_WHAT, "PATTERN", "Store only such pages.")] = None,
    field: Annotated[
        Texts,
        _option(
            _WHAT,
            "NAME[:TYPE]=SELECTOR",
            "A field, in place of the Markdown. Types: number, date, list, markdown.",
        ),
    ] = None,
    each: Annotated[str | None, _option(_WHAT, "SELECTOR", "Make a record of each such element.")] = None,
    required: Annotated[Texts, _option(_WHAT, "FIELD", "A page that lacks it is a dead letter.")] = None,
    key: Annotated[str | None, _option(_WHAT, "FIELD", "Key records by it, and not by the URL.")] = None,
    content: Annotated[Texts, _option(_WHAT, "SELECTOR", "The main content, in place of a guess.")] = None,
    remove: Annotated[Texts, _option(_WHAT, "SELECTOR", "Leave this out of the Markdown.")] = None,
    links: Annotated[
        LinkStyle | None,
        Option(
            help="text drops link targets; local points links at the pages' files.", rich_help_panel=_WHAT
        ),
    ] = None,
    documents: Annotated[
        bool,
        Option("--documents", help="Store PDF, Word, text and other documents too.", rich_help_panel=_WHAT),
    ] = False,
    keep_noindex: Annotated[
        bool, Option("--keep-noindex", help="Store pages marked noindex too.", rich_help_panel=_WHAT)
    ] = False,
    keep_copies: Annotated[
        bool,
        Option("--keep-copies", help="Store pages with the content of another too.", rich_help_panel=_WHAT),
    ] = False,
    include: Annotated[
        Texts, _option(_WHERE, "PATTERN", "Follow only such links, also outside the folder.")
    ] = None,
    exclude: Annotated[Texts, _option(_WHERE, "PATTERN", "Follow no such link.")] = None,
    scope: Annotated[
        Literal["folder", "host"] | None,
        Option(help="By default, the start's folder.", rich_help_panel=_WHERE),
    ] = None,
    max_pages: Annotated[int | None, _option(_WHERE, "N", "Most pages in a pass.", min=1, max=10**12)] = None,
    max_depth: Annotated[
        int | None, _option(_WHERE, "N", "Most links from the start.", min=0, max=10**9)
    ] = None,
    sitemaps: Annotated[
        bool, Option("--sitemaps", help="Read the sitemaps too.", rich_help_panel=_WHERE)
    ] = False,
    no_traps: Annotated[
        bool, Option("--no-traps", help="Follow links that seem to have no end.", rich_help_panel=_WHERE)
    ] = False,
    ignore_robots: Annotated[
        bool,
        Option(
            "--ignore-robots", help="Obey neither robots.txt, nofollow nor noindex.", rich_help_panel=_WHERE
        ),
    ] = False,
    render: Annotated[
        Literal["browser", "http", "light", "auto"] | None,
        Option(
            help="http runs no JavaScript; auto uses a browser only where one is needed.",
            rich_help_panel=_HOW,
        ),
    ] = None,
    concurrency: Annotated[
        int | None, _option(_HOW, "N", "Workers; 4 for a URL.", min=1, max=MAX_CONCURRENCY)
    ] = None,
    throttle: Annotated[
        float | None,
        _option(_HOW, "N", "Pages a minute for each worker; 60 for a URL. 0 is no limit.", min=0),
    ] = None,
    session: Annotated[str | None, _option(_HOW, "NAME", "A sign-in that `guida login` saved.")] = None,
    login: Annotated[str | None, _option(_HOW, "SCRIPT", "A script that signs in.")] = None,
    header: Annotated[Texts, _option(_HOW, "'NAME: VALUE'", "A header for the site's own origin.")] = None,
    preview: Annotated[
        bool,
        Option("--preview", help="Open a few pages of each kind, and store nothing.", rich_help_panel=_HOW),
    ] = False,
    accept: Annotated[
        bool,
        Option(
            "--accept", help="Take what the last pass doubted, as after a redesign.", rich_help_panel=_HOW
        ),
    ] = False,
    save: Annotated[str | None, _option(_HOW, "NAME", "Also declare the crawl in queues.json.")] = None,
    new_pass: Annotated[
        bool, Option("--new-pass", help="Give up an unfinished pass, and begin anew.", rich_help_panel=_HOW)
    ] = False,
    headed: Headed = False,
    detach: Detach = False,
    grace: Grace = 30,
    json: Json = False,
) -> None:
    """It goes on with an unfinished pass, or else begins a new one. It needs no workspace and no script."""
    from guida_cli.cli.crawls import crawl_command
    from guida_cli.operations.crawls import crawl_pools

    extract = _given(match=match, each=each, fields=_fields(field or []), required=required, key=key)
    extract |= _given(content=content, remove=remove, links=links)
    table = _given(scope=scope, include=include, exclude=exclude, maxPages=max_pages, maxDepth=max_depth)
    table |= _given(
        sitemaps=sitemaps or None, nofollow=False if ignore_robots else None, extract=extract and [extract]
    )
    table |= _given(traps=False if no_traps else None)
    table |= _given(noindex=False if keep_noindex else None, copies=keep_copies or None)
    table |= _given(documents=documents or None)
    browser = _given(render=render, robots=False if ignore_robots else None)
    browser |= _given(session=session, login=login, headers=_headers(header or [], will_be_saved=bool(save)))
    settings = _given(concurrency=concurrency, throttle=throttle, browser=browser, crawl=table)
    if preview and (file or save or accept or detach):
        raise UsageError("--preview stores nothing, so it takes none of -o, --save, --accept and --detach")
    if accept and new_pass:
        raise UsageError("--accept takes the last pass, and --new-pass begins another; give one of them")
    asked = crawl_pools.asked_for(any_workspace(), start, settings, save)
    if preview:
        from guida_cli.cli.crawls import preview_command

        return preview_command.run(any_workspace(), asked.plan, headed=headed, grace=grace, json=json)
    destination = crawl_command.destination_for(asked.plan, file, format)
    if save:
        crawl_pools.declare(any_workspace(), crawl_pools.table_for(start, settings, save))
    return crawl_command.run(
        any_workspace(),
        asked.plan,
        destination,
        structs.replace(asked.start, anew=new_pass, accept=accept),
        headed=headed,
        detach=detach,
        grace=grace,
        json=json,
    )


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, [], {})}


def _headers(texts: list[str], *, will_be_saved: bool) -> dict[str, str]:
    """No message repeats a value, which may be a secret."""
    headers = {}
    for text in texts:
        name, has_value, value = (part.strip() for part in text.partition(":"))
        if not (name and has_value):
            raise UsageError("--header: write 'NAME: VALUE', such as 'Accept-Language: de'")
        if (
            will_be_saved
            and re.search("auth|token|key|secret|cookie", name, re.IGNORECASE)
            and "${env(" not in value
        ):
            raise UsageError(
                f"--save would write the header {name:.80} into queues.json. "
                "Put the secret in .env, and write ${env('NAME')} in its place"
            )
        headers[name] = value
    return headers


def _fields(texts: list[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for text in texts:
        name, has_selector, selector = text.partition("=")
        if not (name.strip() and has_selector) or "[" in name:
            raise UsageError(f"--field {text!r:.200}: write NAME=SELECTOR, such as price=.price")
        name, kind = _typed(name.strip())
        if name in fields:
            raise UsageError(f"--field {name} is given twice")
        fields[name] = {"select": selector, "as": kind} if kind else selector
    return fields


def _typed(name: str) -> tuple[str, str | None]:
    """A name may have a colon of its own, as `og:title` does."""
    bare, _, kind = name.rpartition(":")
    kinds = get_args(FieldType)
    if bare and kind in kinds:
        return bare, kind
    if bare and (
        kind.lower() in _OTHER_TYPE_NAMES.split() or get_close_matches(kind.lower(), kinds, cutoff=0.75)
    ):
        raise UsageError(f'--field {name}: there is no type "{kind}"; use one of {", ".join(kinds)}')
    return name, None
