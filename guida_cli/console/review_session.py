"""A review from start to end: the engine that holds the leases, the browser, and the screen."""

from collections.abc import Awaitable, Callable

from guida_cli.config.reviews import ReviewConfig
from guida_cli.console.review import ReviewApp
from guida_cli.engine.engine import Engine
from guida_cli.engine.review.review import Review
from guida_cli.operations.workspace import Workspace
from guida_cli.store.reviews import Choice


class ReviewSession:
    def __init__(self, workspace: Workspace, config: ReviewConfig, reviewer: str, *, pages: bool) -> None:
        self._config, self._reviewer = config, reviewer
        self._pages = pages
        self._app: ReviewApp | None = None
        self.engine = Engine(workspace, self, headed=pages)

    @property
    def exit_code(self) -> int:
        return (self._app and self._app.return_code) or 0

    def run(self, show: Callable[[ReviewApp], Awaitable[object]] = ReviewApp.run_async) -> list[Choice]:
        """Returns the decisions that stand."""

        async def sit() -> list[Choice]:
            review = Review(self.engine, self._config, self._reviewer, pages=self._pages)
            self._app = ReviewApp(self.engine, review)
            self.engine.spawn(review.run())
            try:
                await show(self._app)
            finally:
                await review.close()
            return review.decided

        return self.engine.run(sit)

    def log(self, source: str, text: str) -> None:
        self._tell(f"{source}: {text}", bad=False)

    def warn(self, text: str) -> None:
        self._tell(text, bad=True)

    def _tell(self, text: str, *, bad: bool) -> None:
        if app := self._app:
            self.engine.loop.call_soon_threadsafe(lambda: app.call_later(app.notice.say, text, bad=bad))
