"""Searches for small changes to an input that make a classifier err."""

# ruff: noqa: F401

from drtstudy.attacks.ensemble import Attacker, Robustness, attack
from drtstudy.attacks.threat import Ball, Targets, Victim
