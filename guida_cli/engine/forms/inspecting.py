"""`guida inspect`: opening a page as a pool would, and proposing a `form` for it."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from guida_cli.config.browser import BrowserOptions
from guida_cli.config.forms import AUTO
from guida_cli.engine.execution import single_run
from guida_cli.engine.execution.executor import Executor
from guida_cli.errors import GuidaError
from guida_cli.pages.chromium import inspection
from guida_cli.pages.chromium.inspection import PageForm
from guida_cli.pages.chromium.tab import in_browser
from guida_cli.rules.forms import matching
from guida_cli.rules.forms.matching import PageButton, PageField
from guida_cli.scripting.api.root import G
from guida_cli.scripting.built_in import BuiltInRunner
from guida_cli.scripting.context import ExecutionContext
from guida_cli.scripting.errors import Source
from guida_cli.scripting.runner import ScriptRunner
from guida_cli.store.work import tasks

_TIMEOUT_SECONDS = 120


class FormPlace(Struct, frozen=True):
    url: str
    clicks: Sequence[str] = ()
    """What makes the form appear."""
    frame: str | None = None


class Inspection(Struct, frozen=True, rename="camel"):
    url: str
    """Where the page ended up."""
    title: str
    fields: list[PageField]
    buttons: list[PageButton]
    frames: list[str]
    form: dict[str, Any] | None
    """To paste into a pool."""
    unmatched_columns: list[str]
    unmatched_required_fields: list[str]


class _Script:
    def __init__(self, place: FormPlace, source: Source) -> None:
        self.source = source
        self.found: tuple[str, PageForm] | None = None
        self._place = place

    def new_runner(self) -> ScriptRunner:
        return BuiltInRunner(self._look, self.source)

    async def _look(self, context: ExecutionContext) -> None:
        g, place = G(context), self._place
        await g.nav.navigate_to_url(place.url)
        await g.dom.wait_for_dom_stable()
        for selector in place.clicks:
            await g.dom.click(selector, frame=place.frame)
            await g.dom.wait_for_dom_stable()
        tab = in_browser(context.tab(), "guida inspect")
        self.found = tab.url, await inspection.inspect(tab, place.frame)


async def inspect(
    executor: Executor, place: FormPlace, options: BrowserOptions, columns: Mapping[str, Sequence[str]] | None
) -> Inspection:
    runtime, root = executor.runtime, executor.runtime.workspace.root
    script = _Script(place, Source(root / "inspect", root))
    task_id = await runtime.committer.submit(
        tasks.start, tasks.Start("manual", "inspect", "inspect", runtime.lease.id)
    )
    outcome = await single_run.run(
        executor,
        runtime.committer,
        script,
        task_id,
        "",
        {"url": place.url},
        _TIMEOUT_SECONDS,
        options=options,
    )
    if outcome.task.status != "succeeded" or not script.found:
        raise outcome.setup_error or GuidaError(str(outcome.task.error))
    url, page = script.found
    main = matching.main_fields(page.fields)
    if columns is None:
        matched = {field.label or field.name or field.selector: field for field in main}
    else:
        matched = matching.match(columns, main)
    return Inspection(
        url=url,
        title=page.title,
        fields=page.fields,
        buttons=page.buttons,
        frames=page.frames,
        form=_proposal(place, page, matched, main[0].form) if main else None,
        unmatched_columns=[column for column in columns or () if column not in matched],
        unmatched_required_fields=[
            field.label or field.selector
            for field in main
            if field.required and not field.has_value and field not in matched.values()
        ],
    )


def _proposal(place: FormPlace, page: PageForm, matched: dict[str, PageField], form: int) -> dict[str, Any]:
    button = matching.saving_button(page.buttons, form)
    proposed = {
        "url": place.url,
        "frame": place.frame,
        "open": list(place.clicks) or None,
        "fields": {column: field.selector for column, field in matched.items()},
        "submit": button.selector if button else "text=Save",
        "saved": AUTO,
        "rejected": AUTO,
    }
    return {key: value for key, value in proposed.items() if value is not None}
