"""A pool's `form`: where each column of a row goes, and how the page says what became of it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from guida_cli.config.durations import Duration

AUTO = "auto"

Selector = Annotated[str, Meta(min_length=1)]


class FormField(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    selector: Selector
    by: Annotated[
        Literal["label", "value"] | None,
        Meta(description="Whether a cell names an option by what it shows, or by what it sends."),
    ] = None
    format: Annotated[
        str | None, Meta(description="The date format that the field wants, such as DD/MM/YYYY.")
    ] = None
    value: Annotated[
        str | int | float | bool | None, Meta(description="One value for every row, in place of a column.")
    ] = None
    verify: Annotated[bool, Meta(description="Whether the field is read back.")] = True


class FormConfig(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """Enters each item in a web form, with no script."""

    url: Annotated[str, Meta(description="The form's page. It may name columns, as {id}.")]
    fields: Annotated[
        dict[str, Selector | FormField],
        Meta(min_length=1, description="For each column, its field's selector. They are set in this order."),
    ]
    submit: Annotated[Selector, Meta(description="The button that saves.")]
    saved: Annotated[
        Selector,
        Meta(description='What the page shows once it has saved the row. "auto" knows the usual signs.'),
    ] = AUTO
    rejected: Annotated[Selector, Meta(description='What it shows when it refuses the row, or "auto".')] = (
        AUTO
    )
    read: Annotated[
        dict[str, str],
        Meta(description="What to read once the row is saved: a selector, selector@attribute, or @url."),
    ] = {}
    open: Annotated[
        Selector | list[Selector], Meta(description="What to click to make the form appear.")
    ] = []
    frame: Annotated[str | list[str] | None, Meta(description="The iframe that the form is in.")] = None
    dialog: Annotated[
        Literal["accept", "dismiss"] | None,
        Meta(description="The answer to a confirmation that the page asks for."),
    ] = None
    saves_only_on_submit: Annotated[
        bool, Meta(description="What the page posts while it is being filled in saves nothing.")
    ] = False
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Meta(description="How to read a cell such as 03/02/2027.")
    ] = None
    timeout: Annotated[Duration, Meta(description="The most time for the page to answer the submit.")] = (
        field(default_factory=lambda: Duration(30))
    )

    def __post_init__(self) -> None:
        if not self.timeout:
            raise ValueError("timeout must be more than 0")
