"""How each benchmark starts guida and its peers, and the programs that they run."""
