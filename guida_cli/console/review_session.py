"""Connects a review to its screen."""

from collections.abc import Awaitable, Callable

from guida_cli.config.reviews import ReviewConfig
from guida_cli.console.review import ReviewApp
from guida_cli.engine.engine import Engine
from guida_cli.engine.reviews.review import Review
from guida_cli.store.reviews.reviews import ReviewChoice


class ReviewSession:
    """It is also the engine's reporter, and shows the log on the screen."""

    def __init__(self, config: ReviewConfig, reviewer: str, *, pages: bool) -> None:
        self._config, self._reviewer = config, reviewer
        self._pages = pages
        self._app: ReviewApp | None = None

    @property
    def exit_code(self) -> int:
        return (self._app and self._app.return_code) or 0

    async def run(
        self, engine: Engine, show: Callable[[ReviewApp], Awaitable[object]] = ReviewApp.run_async
    ) -> list[ReviewChoice]:
        """Shows the screen until the reviewer quits. Returns the decisions that stand."""
        review = Review(engine.runtime, engine.executor, self._config, self._reviewer, pages=self._pages)
        self._app = ReviewApp(engine.runtime.lifecycle, review)
        engine.runtime.lifecycle.spawn(review.run())
        try:
            await show(self._app)
        finally:
            await review.close()
        return review.decided

    def log(self, source: str, text: str) -> None:
        self._show(f"{source}: {text}", bad=False)

    def warn(self, text: str) -> None:
        self._show(text, bad=True)

    def _show(self, text: str, *, bad: bool) -> None:
        if app := self._app:
            app.lifecycle.loop.call_soon_threadsafe(lambda: app.call_later(app.notice.say, text, bad=bad))
