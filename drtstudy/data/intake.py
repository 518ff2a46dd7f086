"""Estimators that release 0.2 pickled look for their classes under these names."""

from drtstudy.data.schema import Backbone, Column, TableLayout
from drtstudy.data.schema import InputSchema as Intake

__all__ = ["Backbone", "Column", "Intake", "TableLayout"]
