"""The failures that guida explains in words, with no traceback."""


class GuidaError(Exception):
    """A failure whose message says what happened, where, and what to do next."""

    exit_code = 1

    def __str__(self) -> str:
        from guida_cli import masking

        return masking.mask(super().__str__())


class UsageError(GuidaError):
    """Bad usage, config or input. No item is to blame, so none loses an attempt."""

    exit_code = 2


class PermanentError(GuidaError):
    """A failure that a retry cannot mend. Uncaught in a script, it dead-letters the item at once."""
