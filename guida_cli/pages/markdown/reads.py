"""The reads that give Markdown. A reader process can run each whole."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from guida_cli.pages.queries import Field, FrameOption, Query, Queryable, Target
from guida_cli.pages.records import Extracted, Remark


class ContentOptions(Struct, frozen=True):
    """The user's word on what goes into the Markdown."""

    content: Sequence[str] = ()
    remove: Sequence[str] = ()
    keeps_targets: bool = True


async def markdown(
    tab: Queryable, selector: str | None, frame: FrameOption, choice: ContentOptions
) -> str | None:
    from guida_cli.pages.markdown import writer

    if not (found := await _shown(tab, selector, frame)):
        return None
    shown, base = found[0]
    if selector and not choice.content:
        return writer.element_to_markdown(shown, base, choice.remove, keeps_targets=choice.keeps_targets)
    return _chosen(writer.tree_of(shown), base, choice)[0]


async def page(tab: Queryable, choice: ContentOptions) -> Extracted:
    """One row, with the title and the Markdown."""
    from guida_cli.pages.markdown import about, writer

    [[shown, base]] = await _shown(tab, None, None) or [["", ""]]
    tree = writer.tree_of(shown)
    title, stated = about.title_of(tree), about.about(tree)
    words, remarks = _chosen(tree, base, choice)
    return Extracted([{"title": title, "markdown": words}], remarks, stated)


async def _shown(tab: Queryable, selector: str | None, frame: FrameOption) -> list[list[Any]]:
    return await tab.query(
        Query(Target.of(selector or ":root", frame), [Field("shown html"), Field("base")], True)
    )


def _chosen(tree: Any, base: str, choice: ContentOptions) -> tuple[str, list[Remark]]:
    """Where `content` matches nothing, the main content is guessed."""
    from guida_cli.pages.markdown import writer

    keep = writer.matches(tree, choice.content)
    unwanted = writer.matches(tree, choice.remove)
    keep = [one for one in keep if set(unwanted).isdisjoint([one, *one.ancestors])]
    for element in unwanted:
        element.extract()
    words = writer.to_markdown(tree, base, keep=keep or None, keeps_targets=choice.keeps_targets)
    return words, [Remark("no content", ", ".join(choice.content))] if choice.content and not keep else []
