"""Puts Ctrl-Z off until no write is open, so that a suspended guida never has the store locked."""

import atexit
import signal
import threading

from guida_cli.store import write_gate
from guida_cli.store.sqlite import lock_file


def between_writes() -> None:
    """Installs the handler of SIGTSTP. Call it from the main thread."""
    main_thread = threading.get_ident()
    no_write_is_open = False

    def signal_again() -> None:
        nonlocal no_write_is_open
        no_write_is_open = True
        signal.pthread_kill(main_thread, signal.SIGTSTP)

    def on_signal(number: int, _: object) -> None:
        nonlocal no_write_is_open
        if not no_write_is_open:
            write_gate.close(signal_again)
            return
        no_write_is_open = False
        try:
            lock_file.leave_queues()
            # Not SIGSTOP, which would also stop a process that has no shell to continue it.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        finally:
            signal.signal(number, on_signal)
            write_gate.reopen()

    if signal.getsignal(signal.SIGTSTP) != signal.SIG_IGN:
        signal.signal(signal.SIGTSTP, on_signal)
        # SQLite locks the store as it closes, and by then Python runs no handlers.
        atexit.register(signal.signal, signal.SIGTSTP, signal.SIG_IGN)
