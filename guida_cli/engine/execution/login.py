"""Running a login script, as a task of its own. `sign_in.py` decides when."""

from functools import partial
from typing import TYPE_CHECKING

from msgspec import structs

from guida_cli.config.browser import BrowserOptions
from guida_cli.engine.execution import outcomes
from guida_cli.engine.execution.deadlines import Execution
from guida_cli.engine.execution.executor import Executor
from guida_cli.engine.execution.sign_in import SignIn, SignInFailure
from guida_cli.network.identity import Identity
from guida_cli.operations import sessions
from guida_cli.pages.chromium.locate import has_browser
from guida_cli.pages.signed_out import PASSWORD_FIELD
from guida_cli.rules.text import message
from guida_cli.rules.work.policies import SINGLE_RUN
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import ScriptError, SetupError
from guida_cli.scripting.runner import Script, ScriptResult
from guida_cli.store.work import tasks

if TYPE_CHECKING:
    from guida_cli.engine.execution.workers import WorkerGroup

_LOGIN_SECONDS = 300


def sign_in_for(
    executor: Executor, identity: Identity, new_group: type["WorkerGroup"], *, can_be_held: bool = True
) -> SignIn | None:
    """Raises UsageError if the options name a login script that cannot be loaded."""
    options, runtime = identity.options, executor.runtime
    if not (options.login and options.session_name and identity.session):
        return None
    run = partial(_run_login, executor, new_group, executor.load(options.login), options)
    file = sessions.tries_file(runtime.workspace, options.session_name)
    return SignIn(
        options.login, identity.session, file, run, lambda: runtime.lifecycle.is_stopping, can_be_held
    )


async def _run_login(
    executor: Executor, new_group: type["WorkerGroup"], script: Script, options: BrowserOptions
) -> SignInFailure | None:
    """Runs it as a task of its own, signed out, and saves the session. Returns the error, if there was one."""
    runtime, name, session = executor.runtime, str(options.login), str(options.session_name)
    # A pool that needs no browser may still need one to sign in.
    render = "browser" if has_browser() else options.render
    signed_out = structs.replace(
        options,
        session=None,
        login=None,
        isolation="shared",
        robots=False,
        render=render,
        signed_out=options.signed_out or PASSWORD_FIELD,
    )
    task_id = await runtime.committer.submit(tasks.start, tasks.Start("manual", name, name, runtime.lease.id))
    group = new_group(executor, script, SINGLE_RUN, 1, signed_out)
    try:
        [worker] = group.workers
        worker.is_signing_in = True
        outcome = await worker.run(task_id, name, timeout=_LOGIN_SECONDS)
        await runtime.committer.submit(outcomes.save, outcome)
        if outcome.task.status != "succeeded":
            executor.reporter.warn(f"{name} failed: {outcome.task.error}")
            is_final = bool(outcome.failure and outcome.failure.permanent)
            return SignInFailure(outcome.task.error or outcome.task.status, is_final)
        await (jar := group.identity.jar()).catch_up()
        if not ((origins := await group.tabs.storage()) or jar.all()):
            return SignInFailure("it ended with no cookie and nothing in storage")
        sessions.save(runtime.workspace, session, {"cookies": jar.all(), "origins": origins})
        executor.reporter.log(name, "signed in")
    except Exception as error:
        return SignInFailure(message(f"the session could not be saved: {error}"))
    finally:
        await group.close()
    return None


def turn_away(execution: Execution, refusal: str) -> None:
    """Ends an execution that cannot be signed in, without running its script."""
    context = execution.context
    if not refusal:
        execution.stop("interrupted")
    elif context.item:
        context.hold_pool(
            f"{refusal}. Mend that, then run `guida workers resume {context.item.checkout.queue}`"
        )
        execution.end(ScriptResult())
    else:
        execution.end(ScriptResult(error=ScriptError(refusal, exception=SetupError(refusal))))


def asker(context: ExecutionContext) -> str:
    return str(context.item.checkout.id if context.item else f"task {context.task_id}")
