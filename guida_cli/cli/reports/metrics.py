"""`guida metrics`."""

from pathlib import Path
from typing import Annotated

from prometheus_client import generate_latest
from typer import Option

from guida_cli.cli import output
from guida_cli.cli.options import Json, workspace
from guida_cli.operations.reports.metrics import Metrics
from guida_cli.operations.results import results


def metrics(
    file: Annotated[
        Path | None, Option("--output", "-o", help="Replace this file whole, as a textfile collector needs.")
    ] = None,
    json: Json = False,
) -> None:
    collector = Metrics(workspace())
    if json:
        samples = (sample for family in collector.collect() for sample in family.samples)
        output.as_json([{"name": one.name, "labels": one.labels, "value": one.value} for one in samples])
    elif file:
        text = generate_latest(collector)
        results.to_file(file, lambda out: out.write(text))
    else:
        output.stdout().write(generate_latest(collector).decode())
        output.stdout().flush()
