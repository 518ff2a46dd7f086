"""Failures that a user should see as one message, without a traceback."""


class DrtStudyError(Exception):
    """A study could not be finished. Whatever had finished is kept."""

    exit_status = 1


class InputError(DrtStudyError, ValueError):
    """A file, folder or argument is wrong. The message says where and what to do."""

    exit_status = 2


class DivergedError(DrtStudyError, ArithmeticError):
    """Training left the range in which its numbers mean anything."""
