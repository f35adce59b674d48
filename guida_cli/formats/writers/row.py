"""A stored result, as every writer gets it."""

import msgspec

from guida_cli.formats import jsontext


class Row(msgspec.Struct, frozen=True, gc=False):
    key: str
    data: str
    """JSON text."""
    created_at: str
    updated_at: str

    def as_json(self) -> str:
        """One line, with the data's text as it is stored."""
        return (
            f'{{"key":{jsontext.dumps(self.key)},"data":{jsontext.one_line(self.data)},'
            f'"createdAt":"{self.created_at}","updatedAt":"{self.updated_at}"}}'
        )
