"""The command line, and what it prints."""

from drtstudy.cli.commands import app, main

__all__ = ["app", "main"]
