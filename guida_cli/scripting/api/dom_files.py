"""The calls of `g.dom` that save a file."""

from urllib.parse import urljoin

from msgspec import Struct

from guida_cli.pages import downloads
from guida_cli.pages.backend import DialogAnswer
from guida_cli.pages.chromium import pictures
from guida_cli.pages.chromium.pictures import Paper
from guida_cli.pages.queries import FrameOption, Target
from guida_cli.scripting.api.dom_base import DomBase
from guida_cli.scripting.traits import Does, does


class SavedFile(Struct, frozen=True, rename="camel"):
    """A file in the workspace, and its size in bytes."""

    path: str
    size: int


class Download(SavedFile, frozen=True, rename="camel"):
    """A file in the workspace, with its size in bytes, its URL after redirects, and its content type."""

    url: str
    content_type: str | None


class DomFiles(DomBase):
    @does(Does.WRITE_FILE | Does.NEED_BROWSER)
    async def screenshot(
        self,
        path: str,
        *,
        selector: str | None = None,
        full_page: bool = False,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 30_000,
    ) -> SavedFile:
        """Saves the viewport, the full page or one element as a .png or .jpg file in the workspace."""
        file, tab = self._context.path(path), self._browser(browser_tab_id, "g.dom.screenshot")
        await pictures.screenshot(
            tab, file, Target.of(selector, frame) if selector else None, full_page, timeout
        )
        return SavedFile(path, file.stat().st_size)

    @does(Does.WRITE_FILE | Does.NEED_BROWSER)
    async def pdf(
        self,
        path: str,
        *,
        format: Paper = "A4",
        landscape: bool = False,
        browser_tab_id: str | None = None,
        timeout: float = 30_000,
    ) -> SavedFile:
        """Prints the page to a PDF file in the workspace."""
        file = self._context.path(path)
        await pictures.pdf(self._browser(browser_tab_id, "g.dom.pdf"), file, format, landscape, timeout)
        return SavedFile(path, file.stat().st_size)

    @does(Does.READ_PAGE | Does.WRITE_FILE)
    async def download(
        self,
        source: str,
        path: str,
        *,
        dialog: DialogAnswer | None = None,
        frame: FrameOption = None,
        browser_tab_id: str | None = None,
        timeout: float = 60_000,
    ) -> Download:
        """Saves a file of any size in the workspace, using the tab's cookies. The timeout is for silence.

        `source` is the file's URL, its path on the page's site, or the selector of what downloads it when clicked.
        """
        file, tab = self._context.path(path), self._context.tab(browser_tab_id)
        if downloads.names_a_url(source):
            answer = await tab.download_url(
                urljoin(tab.url, source) if source.startswith("/") else source, file, timeout
            )
        else:
            await self._context.begin_effect("g.dom.download", in_a_frame=bool(frame))
            answer = await tab.download_by_click(Target.of(source, frame), file, timeout, dialog)
        return Download(path, file.stat().st_size, answer.url, answer.content_type)
