"""A crawl's config, checked and made ready for use."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from importlib.util import find_spec
from urllib.parse import urlsplit

from msgspec import Struct, json, structs, to_builtins

from guida_cli.config.crawls import ExtractConfig, Texts, listed
from guida_cli.config.names import check_name
from guida_cli.config.queues import FILE_NAME, PoolConfig
from guida_cli.config.validation import suggest
from guida_cli.errors import GuidaError, UsageError
from guida_cli.network.urls import check_url, shown
from guida_cli.pages.queries import Query, Target
from guida_cli.pages.records import RecordField
from guida_cli.rules.crawls import links
from guida_cli.rules.crawls.gate import Gate, is_signed_in
from guida_cli.rules.crawls.links import Link
from guida_cli.rules.crawls.scope import Patterns, Scope

_DEFAULT_FIELDS = ("title", "markdown")
_EXTRACTOR_VERSION = 2
"""Raise it when the same page would give another text or Markdown, so that no page is skipped as unchanged."""
_LATER_DEFAULTS = (
    ("noindex", None),
    ("copies", False),
    ("documents", False),
    ("content", ()),
    ("remove", ()),
    ("links", "absolute"),
)


class Extraction(Struct, frozen=True):
    collection: str
    match: Patterns
    config: ExtractConfig
    required: tuple[str, ...]


class CrawlPlan:
    def __init__(self, pool: PoolConfig, options: dict[str, str] | None = None) -> None:
        """Raises UsageError, with the key. `options` name the keys of a crawl that was given on the command line."""
        assert pool.crawl
        self.pool, self.config = pool, pool.crawl
        self._options = options
        with self._naming("start"):
            self.starts = [_start(url) for url in listed(self.config.start)]
            if not self.starts:
                raise UsageError("the list is empty; give a URL")
        self.include, self.exclude = (
            self._patterns(key, getattr(self.config, key)) for key in ("include", "exclude")
        )
        whole_host = self.config.scope == "host"
        self.scope = Scope(
            [one.key for one in self.starts], self.include, self.exclude, whole_host=whole_host
        )
        extract = self.config.extract or (() if pool.script else (ExtractConfig(),))
        self.extractions = [self._extraction(f"extract[{n}]", one) for n, one in enumerate(extract)]
        self.collections = list(dict.fromkeys(one.collection for one in self.extractions))
        if self.config.documents:
            self._check_documents()
        self.markdown_collections = {one.collection for one in self.extractions if not one.config.fields}
        self.rules = self._rules_with(structs.replace(self.config, max_pages=None), _EXTRACTOR_VERSION)
        """A hash of all that decides what a page gives."""
        self.reading = _hash([self.config.extract, pool.browser.render, _EXTRACTOR_VERSION])
        """A hash of how it reads a page. A new key or a new `exclude` leaves that as it was."""
        self.extractor = _EXTRACTOR_VERSION
        self.obeys_noindex = self.config.nofollow if self.config.noindex is None else self.config.noindex
        self.gate = Gate(
            self.scope,
            [one.key for one in self.starts],
            is_signed_in=is_signed_in(pool.browser),
            reads_documents=self.config.documents,
            routes=pool.browser.render != "http",
        )

    @property
    def rules_in_format_2(self) -> str:
        """What guida 0.2 made of the same config. It has none of the later keys."""
        config = to_builtins(structs.replace(self.config, max_pages=None))
        for table in (config, *config["extract"]):
            for key in [key for key in table if (key, table[key]) in _LATER_DEFAULTS]:
                del table[key]
        return self._rules_with(config, 1)

    def extractions_for(self, key: str) -> list[Extraction]:
        return [one for one in self.extractions if not one.match or one.match.match(key)]

    def may_store(self, collection: str, field: str) -> bool:
        own = (
            one.config.fields or _DEFAULT_FIELDS for one in self.extractions if one.collection == collection
        )
        return bool(self.pool.script) or any(field in fields for fields in own)

    def tag_of(self, start: str) -> str:
        """Tells a later pass whether a page's start URL is still the crawl's, and opens up as much."""
        return blake2b(f"{self.config.scope} {start}".encode(errors="replace"), digest_size=3).hexdigest()

    def _rules_with(self, config: object, extractor: int) -> str:
        keys = "render", "user_agent", "locale", "headers", "session"
        return _hash([config, self.pool.script, [getattr(self.pool.browser, key) for key in keys], extractor])

    def _extraction(self, place: str, config: ExtractConfig) -> Extraction:
        with self._naming(f"{place}.collection"):
            collection = check_name(
                self.pool.queue if config.collection is None else config.collection, "collection"
            )
        with self._naming(f"{place}.each"):
            if config.each is not None and not config.fields:
                raise UsageError("it needs fields to read from each")
            if config.each is not None:
                _try_out(Query(Target.of(config.each), []))
        for name, source in config.fields.items():
            with self._naming(f"{place}.fields.{name}"):
                if not ((config.selector_of(name) or "").strip() or config.each):
                    raise UsageError("the selector is empty")
                _try_out(Query(Target.of(":root"), RecordField.of(name, source).asked))
        self._check_markdown(place, config)
        required = {"required": listed(config.required), "key": () if config.key is None else (config.key,)}
        for key, names in required.items():
            with self._naming(f"{place}.{key}"):
                known = config.fields or _DEFAULT_FIELDS
                for name in (name for name in names if name not in known):
                    raise UsageError(f'there is no field "{name}"{suggest(name, known)}')
        return Extraction(
            collection, self._patterns(f"{place}.match", config.match), config, required["required"]
        )

    def _check_documents(self) -> None:
        with self._naming("documents"):
            if all(one.config.fields for one in self.extractions):
                raise UsageError("documents are stored as Markdown, and this crawl stores none")
            if not (find_spec("pdf_inspector") and find_spec("anydoc")):
                raise UsageError(
                    "it needs guida's documents extra: in its checkout, run pip install '.[documents]'"
                )

    def _check_markdown(self, place: str, config: ExtractConfig) -> None:
        for key in ("content", "remove"):
            with self._naming(f"{place}.{key}"):
                for selector in listed(getattr(config, key)):
                    _try_out(Query(Target.of(selector), []))
                    if config.fields and (key == "content" or not config.fields_of("markdown")):
                        raise UsageError("it shapes a page's Markdown, and this crawl stores fields")
        with self._naming(f"{place}.key"):
            if config.key in config.fields_of("list"):
                raise UsageError(f'"{config.key}" is a list, and a key is one value')

    def _patterns(self, key: str, patterns: Texts) -> Patterns:
        with self._naming(key):
            return Patterns(listed(patterns))

    @contextmanager
    def _naming(self, key: str) -> Iterator[None]:
        try:
            yield
        except GuidaError as error:
            where = f'{FILE_NAME}: the pool "{self.pool.queue}": crawl.{key}'
            if self._options is not None:
                name, _, field = key.removeprefix("extract[0].").partition(".")
                where = f"{self._options.get(name, f'--{name}')} {field}".strip()
            raise UsageError(f"{where}: {error}") from None


def _hash(value: object) -> str:
    return blake2b(json.encode(value), digest_size=8).hexdigest()


def _start(given: str) -> Link:
    if "://" not in given:
        raise UsageError(f"{shown(given)!r} is not a whole URL; begin it with https://")
    url = check_url(given)
    if "@" in urlsplit(url).netloc:
        raise UsageError("a password in the URL would end up in the results; send it with browser.headers")
    url, key = links.normalised(url) or (url, url)
    return Link(key, url, root="")


def _try_out(query: Query) -> None:
    """On an empty page, since plain CSS and XPath are checked only when they are matched."""
    from guida_cli.pages.plain.document import Document

    Document().query(query)
