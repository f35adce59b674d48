"""What surrounds each call on a page: it is noted as a step, and the page is watched for a sign-in form."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from guida_cli.errors import GuidaError
from guida_cli.network.errors import NavigationError
from guida_cli.pages import signed_out
from guida_cli.pages.errors import PageError
from guida_cli.scripting.errors import Stopped

if TYPE_CHECKING:
    from guida_cli.scripting.context import ExecutionContext

T = TypeVar("T")

_LOOK_SECONDS = 1


async def as_step(
    context: "ExecutionContext", call: str, arguments: Any, work: Callable[[], Awaitable[T]]
) -> T:
    tab = context.tab()
    step = tab.steps.begin(call, arguments, tab.url)
    try:
        return await (_watched(context, call, work()) if tab.identity.options.signed_out else work())
    finally:
        step.ended, step.url = time.time(), tab.url


async def start_over_if_signed_out(context: "ExecutionContext") -> None:
    """Ends the execution if the page shows `browser.signedOut`, unless it may have had an effect."""
    if (
        _may_start_over(context)
        and await signed_out.is_signed_out(context.tab())
        and _may_start_over(context)
    ):
        _start_over(context)


async def _watched(context: "ExecutionContext", call: str, work: Awaitable[T]) -> T:
    tab, is_login = context.tab(), context.worker.is_signing_in
    is_in_browser = tab.identity.options.render == "browser"
    try:
        result = await (_unless_in_vain(context, work) if is_in_browser and "g.nav." not in call else work)
    except NavigationError as error:
        if error.status in (401, 403) and _may_start_over(context) and await signed_out.was_turned_away(tab):
            _start_over(context)
        raise
    except PageError as error:
        await start_over_if_signed_out(context)
        if not is_login and await signed_out.is_signed_out(tab):
            raise PageError(f"{error}. The session had expired by then") from None
        raise
    await start_over_if_signed_out(context)
    return result


async def _unless_in_vain(context: "ExecutionContext", work: Awaitable[T]) -> T:
    """A call that waits for something would wait in vain on a sign-in form, so that is looked for meanwhile."""
    try:
        async with asyncio.timeout(None) as waiting:
            looking = asyncio.create_task(_until_in_vain(context, waiting))
            return await work
    except TimeoutError:
        if not waiting.expired():
            raise
        raise looking.result() from None
    finally:
        looking.cancel()


async def _until_in_vain(context: "ExecutionContext", waiting: asyncio.Timeout) -> GuidaError:
    """Ends the wait, and returns why. It takes two looks, since an app may show its form on the way in."""
    tab, is_login = context.tab(), context.worker.is_signing_in
    earlier: GuidaError | None = None
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        found: GuidaError | None = None
        try:
            if tab.is_opening:
                continue
            if is_login and context.effects.possible:
                found = await signed_out.refusal_of_password(tab)
            elif _may_start_over(context) and await signed_out.is_signed_out(tab):
                found = PageError("the page asks for a sign-in")
        except GuidaError as error:
            found = earlier = error  # Such as an unanswered dialog, which only one call is told of.
        if found and earlier:
            waiting.reschedule(0)
            return found
        earlier = found


def _may_start_over(context: "ExecutionContext") -> bool:
    has_verdict = context.closed or (context.own and context.own.transition)
    return not (has_verdict or context.effects.possible or context.worker.is_signing_in)


def _start_over(context: "ExecutionContext") -> NoReturn:
    tab = context.tab()
    options = tab.identity.options
    if options.login:
        context.sign_in_again()
    else:
        why = f"the session has expired; sign in with `guida login {options.session or 'NAME'} {tab.url}`"
        if not context.own:
            raise GuidaError(why)
        context.hold_pool(why)
    context.worker.cut_short(context)
    raise Stopped
