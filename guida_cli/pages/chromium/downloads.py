"""The files that pages download. Chromium writes them to a folder of guida's, named by their ids."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path

from guida_cli.network.urls import unreachable
from guida_cli.pages.chromium.devtools import DevToolsSession, Event
from guida_cli.pages.errors import PageError


class BrowserDownload:
    def __init__(self, event: Event, folder: Path) -> None:
        self.url: str = event["url"]
        self.name: str = event["suggestedFilename"]
        self.frame_id: str = event["frameId"]
        self.state = "inProgress"
        self.received = 0
        self.news = asyncio.Event()
        self.file = folder / event["guid"]

    async def save(self, path: Path, patience: float) -> None:
        """Raises NavigationError if it fails, or nothing comes for `patience` seconds."""
        while self.state == "inProgress":
            self.news.clear()
            try:
                await asyncio.wait_for(self.news.wait(), patience or None)
            except TimeoutError:
                raise unreachable(self.url, f"nothing came for {patience * 1000:g} ms") from None
        if self.state != "completed":
            raise unreachable(self.url, "the download failed")
        if not self.file.exists():
            raise PageError(
                "a remote browser keeps what a click downloads; give g.dom.download the file's URL"
            )
        await asyncio.to_thread(self._move, path)

    def _move(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{self.file.name}.part")
        try:
            shutil.move(self.file, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


class Downloads:
    def __init__(self, devtools: DevToolsSession, folder: Path) -> None:
        self._devtools = devtools
        self._folder = folder
        self._running: dict[str, BrowserDownload] = {}
        self.takers: dict[str, Callable[[BrowserDownload], bool]] = {}
        """By context. Each says whether a script wants the download, which is otherwise dropped."""
        devtools.on("Browser.downloadWillBegin", self._on_begin)
        devtools.on("Browser.downloadProgress", self._on_progress)

    def allow(self, context_id: str, taker: Callable[[BrowserDownload], bool]) -> None:
        self.takers[context_id] = taker
        settings = {"behavior": "allowAndName", "downloadPath": str(self._folder), "eventsEnabled": True}
        self._devtools.send("Browser.setDownloadBehavior", settings | {"browserContextId": context_id})

    def drop(self, download: BrowserDownload, context_id: str) -> None:
        self._devtools.send(
            "Browser.cancelDownload", {"guid": download.file.name, "browserContextId": context_id}
        )
        download.file.unlink(missing_ok=True)
        download.state = "dropped" if download.state == "inProgress" else download.state

    def _on_begin(self, event: Event) -> None:
        download = self._running[event["guid"]] = BrowserDownload(event, self._folder)
        if not any(taker(download) for taker in list(self.takers.values())):
            for context_id in self.takers:
                self.drop(download, context_id)

    def _on_progress(self, event: Event) -> None:
        if not (download := self._running.get(event["guid"])):
            return
        if event["state"] != "inProgress":
            del self._running[event["guid"]]
            if download.state == "dropped":
                download.file.unlink(missing_ok=True)
            download.state = event["state"]
        elif event["receivedBytes"] == download.received:
            return
        download.received = event["receivedBytes"]
        download.news.set()
