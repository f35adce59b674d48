"""Keeps running executions in step with their rows in `tasks`: obeys `guida tasks cancel`, and saves logs."""

from guida_cli.engine.execution.deadlines import Execution
from guida_cli.store.database import Database
from guida_cli.store.work import tasks


class TaskSync:
    """A job for the housekeeper's thread. Logs are saved early, so that a killed task still has one."""

    def __init__(self, db: Database, process_id: str, running: dict[int, Execution]) -> None:
        self._db = db
        self._process_id = process_id
        self._running = running
        self._lines_saved: dict[int, int] = {}

    def __call__(self) -> None:
        if running := dict(self._running):
            with self._db.read() as tx:
                for id in running.keys() & tasks.to_cancel(tx, self._process_id):
                    running[id].stop("cancelled")
        logs = {id: list(execution.context.log_lines) for id, execution in running.items()}
        if new := [line for id, log in logs.items() for line in log[self._lines_saved.get(id, 0) :]]:
            self._db.transact(lambda tx: tasks.append_log(tx, new), quiet=True)
        self._lines_saved = {id: len(log) for id, log in logs.items()}
