"""Estimators that release 0.2 pickled look for their reader under this name."""

from drtstudy.inputs.new_rows import RowReader

__all__ = ["RowReader"]
