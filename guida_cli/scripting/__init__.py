"""Users' scripts: `g`, and the hosts that bind it to each language."""
