"""`g.dom`: reading the page and acting on it."""

from guida_cli.scripting.api.dom_actions import DomActions
from guida_cli.scripting.api.dom_fields import DomFields
from guida_cli.scripting.api.dom_files import DomFiles
from guida_cli.scripting.api.dom_reads import DomReads
from guida_cli.scripting.api.dom_waits import DomWaits


class Dom(DomReads, DomWaits, DomActions, DomFields, DomFiles):
    """Reads and drives the page in the worker's tab. Timeouts are in milliseconds.

    A selector is CSS, which enters open shadow roots and has `:has-text("…")`, or starts with `text=`, `label=`,
    `role=` or `xpath=`. An action takes the best match: one that is visible, can take it, and has the whole text.
    `frame` is an iframe's selector, name or id, or a list of them for nested iframes. `dialog` answers a confirmation
    that an action raises; without it, the action throws.
    """
