"""ARIA roles and form controls as CSS, for `role=` and `label=`. Both kinds of tab use these tables."""


def _inputs(*types: str) -> str:
    return ", ".join(f"input[type={kind} i]" for kind in types)


_TEXT_INPUTS = f"input:not([type]), {_inputs('text', 'email', 'tel', 'url', 'password')}"
_IMPLICIT = {
    "article": "article",
    "button": f"button, summary, {_inputs('button', 'submit', 'reset', 'image')}",
    "cell": "td",
    "checkbox": _inputs("checkbox"),
    "columnheader": "th:not([scope=row i])",
    "combobox": "select:not([multiple]), input[list]",
    "complementary": "aside",
    "dialog": "dialog",
    "form": "form",
    "group": "fieldset, details, optgroup",
    "heading": "h1, h2, h3, h4, h5, h6",
    "img": 'img:not([alt=""])',
    "link": "a[href], area[href]",
    "list": "ul, ol, menu",
    "listbox": "select[multiple]",
    "listitem": "li",
    "main": "main",
    "navigation": "nav",
    "option": "option",
    "progressbar": "progress",
    "radio": _inputs("radio"),
    "row": "tr",
    "rowheader": "th[scope=row i]",
    "searchbox": _inputs("search"),
    "slider": _inputs("range"),
    "spinbutton": _inputs("number"),
    "status": "output",
    "table": "table",
    "textbox": f"textarea, {_TEXT_INPUTS}",
}
_CONTROL_ROLES = (
    "checkbox",
    "combobox",
    "listbox",
    "radio",
    "radiogroup",
    "searchbox",
    "slider",
    "spinbutton",
    "switch",
    "textbox",
)

BUTTON_INPUTS = _inputs("submit", "button", "reset", "image")
CONTROLS = ", ".join(
    [
        f"input:not({_inputs('hidden')}, {BUTTON_INPUTS})",
        "select, textarea, [contenteditable]:not([contenteditable=false i])",
        *(f"[role={role}]" for role in _CONTROL_ROLES),
    ]
)
"""What takes a value."""
TICKS = f"{_inputs('radio', 'checkbox')}, [role=radio], [role=checkbox], [role=switch]"
LABELLED = f"{CONTROLS}, input[id], fieldset, output, [aria-label], [aria-labelledby]"
"""What `label=` can match."""
CAPTION_LEVELS = 5
"""How many ancestors of a control without a label are searched for the text that stands before it."""
CAPTION_LENGTH = 80


def as_css(role: str) -> str:
    declared = f"[role~={role} i]"
    return f"{declared}, :is({_IMPLICIT[role]}):not([role])" if role in _IMPLICIT else declared
