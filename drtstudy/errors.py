"""Failures that a user should see as one message, without a traceback."""


class DrtStudyError(Exception):
    """A study could not be finished. Whatever had finished is kept.

    It is also the base of drtstudy's other errors, such as `InputError`, so it catches them too.

    Attributes
    ----------
    exit_status : int
        The status with which the command line exits after this error, which is 1.

    Examples
    --------
    >>> try:
    ...     drtstudy.load("runs/absent")
    ... except drtstudy.DrtStudyError as error:
    ...     print(type(error).__name__)
    InputError
    """

    exit_status = 1


class InputError(DrtStudyError, ValueError):
    """A file, folder or argument is wrong. The message says where and what to do.

    It is both a `DrtStudyError` and a `ValueError`.

    Attributes
    ----------
    exit_status : int
        The status with which the command line exits after this error, which is 2.

    Examples
    --------
    >>> try:
    ...     results.best_cell(dataset="wines")
    ... except drtstudy.InputError as error:
    ...     print(error)
    The study has no data set wines. Did you mean wine?
    """

    exit_status = 2


class DivergedError(DrtStudyError, ArithmeticError):
    """Training left the range in which its numbers mean anything."""
