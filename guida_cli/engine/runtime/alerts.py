"""Logs stored alerts."""

from guida_cli.engine.runtime.runtime import Runtime
from guida_cli.store.alerts import alerts
from guida_cli.store.alerts.alerts import Alert


async def log_alert(runtime: Runtime, alert: Alert, flag: str | None) -> None:
    """Logs an alert before it marks it as logged, so that a crash may repeat the line but never lose it."""
    runtime.reporter.warn(alert_line(alert, flag))
    await runtime.committer.submit(alerts.mark_logged, alert.id)


def alert_line(alert: Alert, flag: str | None) -> str:
    return f"{f'ALERT {flag}: ' if flag else ''}{alert.name}: {alert.text}"
