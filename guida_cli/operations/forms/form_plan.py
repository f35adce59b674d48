"""A pool's `form`, checked, and what it makes of one row."""

import re
from typing import Any
from urllib.parse import quote

from guida_cli.config.forms import AUTO, FormConfig, FormField
from guida_cli.config.queues import FILE_NAME
from guida_cli.config.validation import suggest
from guida_cli.errors import GuidaError, PermanentError, UsageError
from guida_cli.masking import excerpt
from guida_cli.network.urls import check_url
from guida_cli.pages import reading
from guida_cli.pages.chromium.controls.dates import DateHints
from guida_cli.pages.chromium.controls.setting import FieldValue
from guida_cli.pages.queries import Target
from guida_cli.pages.selectors import parse
from guida_cli.rules import envelopes
from guida_cli.rules.forms import values
from guida_cli.rules.forms.dates import DateFormat
from guida_cli.rules.forms.options import Choice

PAGE_URL = "@url"
_COLUMN = re.compile(r"\{([^{}]+)\}")


class FormPlan:
    def __init__(self, queue: str, config: FormConfig) -> None:
        """Raises UsageError if a selector, a format or the URL is malformed."""
        self.config = config
        self._fields = {
            column: FormField(one) if isinstance(one, str) else one for column, one in config.fields.items()
        }
        self.openers = [config.open] if isinstance(config.open, str) else config.open
        try:
            if not _COLUMN.fullmatch(config.url):
                check_url(_COLUMN.sub("1", config.url))
            self.button = Target.of(config.submit, config.frame)
            self.saved = None if config.saved == AUTO else parse(config.saved)
            self.rejected = None if config.rejected == AUTO else parse(config.rejected)
            for selector in (*self.openers, *(one.selector for one in self._fields.values())):
                parse(selector)
            for source in config.read.values():
                reading.record_field(source, raw=False)
            for one in self._fields.values():
                if one.format and not DateFormat.in_text(one.format):
                    raise UsageError(f"{excerpt(one.format)} is not a date format, such as DD/MM/YYYY")
        except GuidaError as error:
            raise UsageError(f'{FILE_NAME}: the form of "{queue}": {error}') from None

    def url_for(self, data: Any) -> str:
        def escaped(found: re.Match[str]) -> str:
            cell = _cell(data, found[1])
            if values.is_blank(cell) or (text := values.as_text(cell).strip()) in (".", ".."):
                raise PermanentError(
                    f"the form's URL needs the column {found[1]!r}, which holds {excerpt(cell)}"
                )
            return text if found[0] == self.config.url else quote(text, safe="")

        return _COLUMN.sub(escaped, self.config.url)

    def fields_for(self, data: Any) -> list[FieldValue]:
        """Those whose cells are not empty."""
        found = []
        for column, field in self._fields.items():
            value = _cell(data, column) if field.value is None else field.value
            if values.is_blank(value):
                continue
            hints = DateHints(self.config.date_order, DateFormat.in_text(field.format or ""), is_cell=True)
            target = Target.of(field.selector, self.config.frame)
            found.append(FieldValue(target, _named_by(field, value), "any", field.verify, hints, column))
        return found


def _cell(data: Any, column: str) -> Any:
    """A column that is not there is a mistake, and not an empty cell."""
    if not isinstance(data := envelopes.payload_of(data), dict):
        raise PermanentError(f"a form takes rows with columns, and this item is {excerpt(data)}")
    if column not in data:
        raise PermanentError(f'the row has no column "{column}"{suggest(column, data)}')
    return data[column]


def _named_by(field: FormField, value: Any) -> Any:
    if not field.by:
        return value
    if isinstance(value, list):
        return [_named_by(field, one) for one in value]
    text = values.as_text(value)
    return Choice(label=text) if field.by == "label" else Choice(value=text)
