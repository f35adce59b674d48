import threading
from contextlib import asynccontextmanager, chdir
from functools import partial

import pytest
from msgspec import structs

from guida_cli.cli.process import Process
from guida_cli.console.app import READER, ConsoleApp
from guida_cli.console.review_session import ReviewSession
from guida_cli.operations.reviews import reviews
from guida_cli.operations.work import workers
from tests.console.user import Terminal, User
from tests.harness import until
from tests.pages.chromium.conftest import site  # noqa: F401
from tests.pages.chromium.test_windows import display  # noqa: F401


@pytest.fixture
def console(project, monkeypatch):
    """Opens the console. Pools that it starts are stopped after the test."""
    monkeypatch.setattr("guida_cli.console.app._REFRESH_SECONDS", 0.25)

    @asynccontextmanager
    async def console(size=(80, 24)):
        async with ConsoleApp(project.workspace).run_test(size=size) as pilot:
            yield User(pilot)

    yield console
    until(lambda: all(thread.name != READER for thread in threading.enumerate()))
    if workers.stop(project.workspace, None):
        until(lambda: all(pool.state == "stopped" for pool in workers.status(project.workspace)))


@pytest.fixture
def review(project):
    """As a decorator, sits the function's user down at a review of the queue q, there and then."""

    def review(act, *, pages=False, **changes):
        async def show(app):
            async with app.run_test() as pilot:
                await act(User(pilot))

        config = structs.replace(reviews.declared(project.workspace, "q"), **changes)
        session = ReviewSession(config, "ana", pages=pages)
        with chdir(project.root):
            return Process(project.workspace, session, headed=pages).run(partial(session.run, show=show))

    return review


@pytest.fixture
def terminal(project):
    opened = []

    def terminal(*arguments, **size):
        opened.append(Terminal(project, *arguments, **size))
        return opened[-1]

    yield terminal
    for one in opened:
        one.close()
