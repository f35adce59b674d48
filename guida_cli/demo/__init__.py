"""The bundled shop and the workspace that crawls it."""
