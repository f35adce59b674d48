"""Where a batch or a dispatcher gets its records, and what it makes of each."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Text = Annotated[str, Meta(min_length=1, pattern=r"^[^\x00]*$")]
Once = Literal["ever", "month", "week", "day", "run"]


class ListSource(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    producer: Annotated[Text | None, Meta(description="A script that returns the list.")] = None
    source: Annotated[Text | None, Meta(description="A file that holds the list.")] = None
    records: Annotated[
        Text | None, Meta(description="The path to the repeated node, such as orders.order.")
    ] = None
    map: Annotated[
        dict[str, Text] | None, Meta(description="Each field of g.input, and its path in the record.")
    ] = None
    key: Annotated[
        Text | None,
        Meta(description="The field that tells records apart. A key that has been sent is not sent again."),
    ] = None
    once: Annotated[
        Once | None,
        Meta(description="How often a key may be sent: once ever, or once in each such period or run."),
    ] = None
    format: Annotated[Text | None, Meta(description="The source's format, if its name does not tell.")] = None
    encoding: Annotated[Text | None, Meta(description="The source's encoding, such as cp1250.")] = None
    sheet: Annotated[Text | None, Meta(description="The sheet to read, if the source is a workbook.")] = None
    columns: Annotated[
        tuple[Text, ...] | None,
        Meta(description="The columns' names, if the source is a table with no header."),
    ] = None
    header_row: Annotated[
        Annotated[int, Meta(ge=1, le=10**9)] | None,
        Meta(description="The row that names the table's columns."),
    ] = None
    skip_rows: Annotated[
        tuple[int, ...], Meta(description="Rows to leave out, such as units or totals.")
    ] = ()

    def __post_init__(self) -> None:
        if self.producer and self.source:
            raise ValueError("the records come from a producer or from a source; remove one of the two")
        if self.once and not self.key:
            raise ValueError("once is about keys; name the field that tells records apart as `key`")
        if self.map == {}:
            raise ValueError("map is empty; name some fields, or remove it to pass each record whole")
