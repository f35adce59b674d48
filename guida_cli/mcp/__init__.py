"""The MCP server: tools that parse their arguments, call an operation, and bound its answer."""
