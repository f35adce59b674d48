"""`guida up`."""

from guida_cli.cli.options import Detach, Grace, Headed, Json, any_workspace
from guida_cli.cli.schedules import schedule_commands


def up(headed: Headed = False, detach: Detach = False, grace: Grace = 30, json: Json = False) -> None:
    """It goes on until it is stopped. Edits of the config, of .env and of scripts apply between items."""
    workspace = any_workspace().configured()
    _ = workspace.schedules
    schedule_commands.serve(workspace, everything=True, headed=headed, detach=detach, grace=grace, json=json)
