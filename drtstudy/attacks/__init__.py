"""Searches for small changes to an input that make a classifier err."""

# ruff: noqa: F401

from drtstudy.attacks.ensemble import Robustness, attack
from drtstudy.attacks.threat import Targets, Victim
