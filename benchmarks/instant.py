"""Trials that answer at once, with the record, the arrays and the model of a real one."""

import random
import time
from dataclasses import replace
from typing import Any

_real: dict[tuple[Any, ...], Any] = {}


def answers(runner: Any, specs: Any, run_pack: Any) -> list[Any]:
    outcomes = []
    for spec in specs:
        kind = spec.objective, spec.phase
        if kind not in _real:
            (_real[kind],) = run_pack(runner, [spec])
        real = _real[kind]
        score = random.Random(f"{spec.key} {spec.seed}").random()
        measures = {
            k: score if k.startswith("val_") else v for k, v in real.record.measures.items()
        }
        own = f"{random.getrandbits(128):032x}"
        record = replace(real.record, spec=spec, measures=measures, started=time.time(), id=own)
        outcomes.append(replace(real, record=record))
    return outcomes


def install() -> None:
    """In this process, of any release."""
    from drtstudy.trial.run import TrialRunner

    run_pack = TrialRunner.run_pack
    TrialRunner.run_pack = lambda runner, specs, *faults: answers(runner, specs, run_pack)
