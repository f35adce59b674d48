"""The places where a page's scripts run: its own process, iframes in other processes, and workers."""

from collections.abc import Callable

from guida_cli.config.browser import BrowserOptions
from guida_cli.pages.chromium import sources, world
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.chromium.interception import Interception


class Realms:
    """Prepares each of them before it runs."""

    def __init__(
        self,
        page: DevToolsSession,
        main_id: str,
        options: BrowserOptions,
        interception: Interception,
        on_new: Callable[[], None],
        *,
        suppressed: bool,
    ) -> None:
        self.frames: dict[str, DevToolsSession] = {}
        """The iframes that have a process of their own, by their ids."""
        self.workers: dict[DevToolsSession, bool] = {}
        """Whether each has begun to run."""
        self.workers_started = 0
        """Since the page's document came, whether or not they still run."""
        self.navigating: set[str] = set()
        """The iframes that still show one document while the next is on its way."""
        self.navigations = 0
        self._main_id = main_id
        self._page = page
        self._options = options
        self._interception = interception
        self._on_new = on_new
        self._suppressed = suppressed
        self.bypasses_service_workers = False
        self._prepare_frame(page)

    def bypass_service_workers(self) -> None:
        """One may answer from its own cache. Passing it by needs the Network domain, which is dear."""
        self.bypasses_service_workers = True
        for session in (self._page, *self.frames.values()):
            _bypass(session)

    def _prepare_frame(self, session: DevToolsSession) -> None:
        options, source = self._options, sources.watcher(suppressed=self._suppressed)
        session.on("Page.frameStartedLoading", self._on_start)
        # A frame that is detached has gone, or has its new document in another process.
        for ending in ("Page.frameStoppedLoading", "Page.frameDetached"):
            session.on(ending, lambda event: self.navigating.discard(event["frameId"]))
        session.on("Page.frameNavigated", self._on_document)
        session.on("Page.documentOpened", lambda event: self.navigating.discard(event["frame"]["id"]))
        session.send("Page.enable")
        session.send("Page.addScriptToEvaluateOnNewDocument", {"source": source, "runImmediately": True})
        library = {"source": sources.library(), "worldName": world.NAME, "runImmediately": True}
        session.send("Page.addScriptToEvaluateOnNewDocument", library)
        if options.user_agent or options.locale:
            language = {"acceptLanguage": options.locale} if options.locale else {}
            session.send(
                "Emulation.setUserAgentOverride", {"userAgent": options.user_agent or "", **language}
            )
        if options.locale:
            session.send("Emulation.setLocaleOverride", {"locale": options.locale})
        if options.insecure:
            session.send("Security.setIgnoreCertificateErrors", {"ignore": True})
        if self.bypasses_service_workers:
            _bypass(session)
        self._interception.start(session)
        session.attach_to_new(("iframe", "worker"), self._on_target)

    def _prepare_worker(self, session: DevToolsSession) -> None:
        """A worker has no timers and no `fetch` until its script has come, so it is stopped just before that runs."""

        def on_pause(_: Event) -> None:
            session.send("Runtime.evaluate", {"expression": sources.watcher()})
            if self._interception.page.is_acted_on:
                self._interception.page.sockets.close_on(session)
            session.send("Debugger.disable")
            self.workers[session] = True
            self.workers_started += 1

        self.workers[session] = False
        session.on_close = lambda: self._forget_worker(session)
        session.on("Debugger.paused", on_pause)
        session.send("Debugger.enable")
        session.send("Debugger.setInstrumentationBreakpoint", {"instrumentation": "beforeScriptExecution"})
        session.attach_to_new(("worker",), self._on_target)

    def _on_start(self, event: Event) -> None:
        if event["frameId"] != self._main_id:
            self.navigating.add(event["frameId"])

    def _on_document(self, event: Event) -> None:
        self.navigations += 1
        self.navigating.discard(event["frame"]["id"])
        if event["frame"]["id"] == self._main_id:
            self.navigating.clear()
            self.workers_started = 0

    def _forget_worker(self, session: DevToolsSession) -> None:
        del self.workers[session]

    def _on_target(self, session: DevToolsSession, info: Event) -> None:
        self._on_new()
        if info["type"] == "worker":
            self._prepare_worker(session)
        else:
            self.frames[id := info["targetId"]] = session
            session.on_close = lambda: self._forget_frame(id, session)
            # A process that has crashed answers nothing.
            session.on("Inspector.targetCrashed", lambda _: session.close())
            self._prepare_frame(session)

    def _forget_frame(self, id: str, session: DevToolsSession) -> None:
        if self.frames.get(id) is session:
            del self.frames[id]


def _bypass(session: DevToolsSession) -> None:
    session.send("Network.enable", {"maxTotalBufferSize": 0})
    session.send("Network.setBypassServiceWorker", {"bypass": True})
