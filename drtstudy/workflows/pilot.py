"""A few short trials of a cell, from which its cost follows. They score no test pool."""

import dataclasses
import json
from dataclasses import dataclass

import numpy as np

from drtstudy.data.pairs import sample_pairs
from drtstudy.data.split_dataset import SplitDataset
from drtstudy.data.splits import Split, make_folds
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import Outcome
from drtstudy.search.packs import Packer
from drtstudy.search.proposals import Proposer
from drtstudy.search.searches import Inquiry
from drtstudy.study.cells import Cell, Phase, TrialSpec
from drtstudy.trial.run import TrialRunner
from drtstudy.trial.timing import seconds_per_step
from drtstudy.trial.workspace import make_workspace
from drtstudy.workflows.embedding import backbones_placed

TRAINING_SECONDS = 1.5  # after which a pilot trial's steps are reckoned and not taken
QUICK_SECONDS = 0.5  # a trial this short is timed again, since the first also loads its libraries
MOST_MATES = 10
STAND_IN_FOLDS = 5
# What MLflow's database takes for a run, and for each of its numbers.
RUN_BYTES = 9000
METRIC_BYTES = 330


@dataclass(frozen=True)
class TrialCost:
    """Of one trial."""

    fixed: float = 0.0  # seconds of setting up and scoring
    training: float = 0.0
    disk: float = 0.0
    gpu: bool = False
    failure: str | None = None


class Pilot:
    def __init__(self, header: Header, split_datasets: dict[str, SplitDataset], gpus: bool) -> None:
        self.study = header.study
        self.packer = Packer(header, gpus)
        self.data = {name: _without_test_rows(own) for name, own in split_datasets.items()}
        with backbones_placed(self.study, None):
            workspace = make_workspace(self.study, self.data)
        threads = self.study.resources.cpu
        bare = dataclasses.replace(workspace, extras={name: {} for name in self.data})
        self._runners = {
            (gpu, stressed): TrialRunner(own, "cuda" if gpu else "cpu", threads)
            for gpu in (False, True)
            for stressed, own in ((True, workspace), (False, bare))
        }
        self._rates: dict[tuple[str, int], float] = {}
        self.shortened = False  # some trial took only a part of its steps

    def cost(self, cell: Cell, phase: Phase, round_size: int) -> TrialCost:
        """A search's first trial has the defaults, so a quick one is timed on random settings."""
        costs = [self._cost(cell, phase, 0, cell.start(), round_size)]
        if costs[0].failure or costs[0].fixed + costs[0].training < QUICK_SECONDS:
            others = [cell.start()]
            if phase == "search" and cell.searched:
                others = Proposer(self.study).propose(Inquiry(cell.id, 0, 0, range(3), []))[1:]
            costs = [self._cost(cell, phase, n, own, round_size) for n, own in enumerate(others, 1)]
        sound = [cost for cost in costs if not cost.failure]
        if not sound:
            return costs[0]
        fixed, training, disk = np.mean([(c.fixed, c.training, c.disk) for c in sound], 0).tolist()
        return TrialCost(fixed, training, disk, sound[0].gpu)

    def replicates(self, cell: Cell, count: int, stressed: bool) -> list[Outcome]:
        """Of its first settings, on the rows that stand in for the test pool."""
        specs = [self._spec(cell, "sweep", number, cell.start()) for number in range(count)]
        gpu = self.packer.packs(specs)[0].gpu
        short = [self._shortened(spec, gpu) for spec in specs]
        return [self._runners[gpu, stressed].run(spec) for spec in short]

    def _spec(self, cell: Cell, phase: Phase, number: int, settings: dict) -> TrialSpec:
        return cell.trial(0, phase, number, settings, self.study.options.seed)

    def _cost(
        self, cell: Cell, phase: Phase, number: int, settings: dict, round_size: int
    ) -> TrialCost:
        spec = self._spec(cell, phase, number, settings)
        pack = self.packer.packs([spec] * round_size)[0]
        short = self._shortened(spec, pack.gpu)
        outcome = self._runners[pack.gpu, True].run(short)
        if outcome.record.cause:
            return TrialCost(outcome.record.seconds, failure=outcome.record.cause)
        alone = self._rate(spec, pack.gpu, 1)
        packed = self._rate(spec, pack.gpu, len(pack.trials))
        fixed = max(0.0, outcome.record.seconds - short.config.training.steps * alone)
        return TrialCost(fixed, spec.config.training.steps * packed, _bytes(outcome), pack.gpu)

    def _shortened(self, spec: TrialSpec, gpu: bool) -> TrialSpec:
        rate = self._rate(spec, gpu, 1)
        if rate * spec.config.training.steps <= TRAINING_SECONDS:
            return spec
        self.shortened = True
        steps = max(2, int(TRAINING_SECONDS / rate))
        return dataclasses.replace(spec, settings=spec.settings | {"training.steps": steps})

    def _rate(self, spec: TrialSpec, gpu: bool, members: int) -> float:
        """Seconds for one step of all its fits."""
        if not spec.config.method.trains_network:
            return 0.0
        members = min(members, MOST_MATES)
        key = spec.cell_id, members
        if key not in self._rates:
            try:
                self._rates[key] = seconds_per_step(self._runners[gpu, False], spec, members)
            except Exception:  # its trial fails in the same way, and then says why
                return 0.0
        folds = self.data[spec.dataset].folds
        return self._rates[key] * (folds - (spec.phase == "search") if folds else 1)


def _without_test_rows(data: SplitDataset) -> SplitDataset:
    """Its first split, with other held-out rows in the place of the test pool, and as many."""
    pools = data.splits[0]
    labels = data.data.labels
    groups = data.data.groups
    train = pools.train
    held_out = pools.validation
    if data.folds:
        train, held_out = (make_folds(train, data.units, STAND_IN_FOLDS, 0) or [(train, train)])[0]
    test = np.resize(np.random.default_rng(0).permutation(held_out), len(pools.test))
    pairs = sample_pairs(labels[test], groups[test], data.measures.pairs, 0)
    return dataclasses.replace(data, splits=[Split(train, pools.validation, test, pairs)])


def _bytes(outcome: Outcome) -> float:
    """In the ledger, in `results.zip` and in MLflow, which holds a copy of the model."""
    record = outcome.record
    own = len(json.dumps(record.to_json(), indent=1)) + sum(a.nbytes for a in outcome.rows.values())
    curves = len(record.steps) * (len(record.losses) + 1)
    logged = RUN_BYTES + METRIC_BYTES * (2 * len(record.measures | record.facts) + curves)
    return 1.6 * own + logged + 2 * sum(map(len, outcome.model.values()))
