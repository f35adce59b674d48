"""A stored result, as every writer gets it."""

import msgspec

from guida_cli.formats import jsontext


class Row(msgspec.Struct, frozen=True, gc=False):
    key: str
    data: str
    """JSON text."""
    created_at: str
    updated_at: str
    seen_at: str
    gone_at: str | None = None

    def as_json(self) -> str:
        """One line, with the data's text as it is stored."""
        gone = f',"goneAt":"{self.gone_at}"' if self.gone_at else ""
        return (
            f'{{"key":{jsontext.dumps(self.key)},"data":{jsontext.one_line(self.data)},'
            f'"createdAt":"{self.created_at}","updatedAt":"{self.updated_at}","seenAt":"{self.seen_at}"{gone}}}'
        )


class PlainRow(msgspec.Struct, frozen=True, gc=False):
    """A row that is its fields and nothing else, with no key and no times."""

    data: str
    """A JSON object, on one line."""

    def as_json(self) -> str:
        return self.data


AnyRow = Row | PlainRow
