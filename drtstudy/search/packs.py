"""Which trials a worker gets together, and on what device. The study alone decides both.

So no result depends on the workers, and a pack that was interrupted is formed again as it was.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from drtstudy.ledger.header import Header
from drtstudy.methods import packing
from drtstudy.methods.config import TrialConfig
from drtstudy.study.cells import Cell, ScoringSpec, TrialSpec, cells_of, search_budget
from drtstudy.study.extras import extra_of

# The most trials, work and training values of a pack. For a CPU that work is about two seconds,
# which is all that a round can lose on a cluster that had a free core for each trial.
CPU_PACK = 10, 6e10, 2**24
GPU_PACK = 256, 2e13, 2**27
GPU_WORK = 3e11  # under `gpu: auto`, less work stays on the CPUs
GRAPH_WORK = 256  # for each pair of a neighbour graph's rows
SCORING_PASSES, ATTACK_PASSES = 4, 1000  # through the network, for each held-out row


@dataclass(frozen=True)
class Pack:
    """Trials of one objective on one data set."""

    trials: tuple[TrialSpec, ...]
    gpu: bool = False

    @property
    def key(self) -> str:
        return " ".join(spec.key for spec in self.trials)

    def halves(self) -> list["Pack"]:
        middle = len(self.trials) // 2
        return [Pack(part, self.gpu) for part in (self.trials[:middle], self.trials[middle:])]


class _Load(NamedTuple):
    """What a trial adds to a pack."""

    spec: TrialSpec
    work: float
    values: int


class Packer:
    def __init__(self, header: Header, gpus: bool = False) -> None:
        self.header = header
        self.study = header.study
        self.gpus = gpus
        self._on_gpus = self._cells_for_gpus() if gpus else set()

    def team_of(self, cell: Cell, split: int) -> Hashable:
        """Cells and splits of one team wait for each other, so that they can share packs.

        Only a GPU repays that. A CPU is as fast with the few trials of one cell and split.
        """
        if cell.id in self._on_gpus and self._limits(gpu=True)[0] > 1:
            return cell.dataset, cell.method.objective
        return (cell.source or cell).id, cell.sweep, split

    def packs(self, trials: list[TrialSpec]) -> list[Pack]:
        """Of a team's trials that are ready together, finished or not."""
        if not self.gpus and self._limits(gpu=False)[0] == 1:
            return [Pack((spec,)) for spec in trials]
        gpu = self.gpus and self._repay_a_gpu(trials)
        alone = []
        alike: dict[Hashable, list[_Load]] = defaultdict(list)
        for spec in trials:
            config = spec.config
            shape, rows = self._sizes(spec, config)
            if isinstance(spec, ScoringSpec) or not _is_packed(config, shape, rows, gpu):
                graph = self.gpus and self._has_large_graph(spec)
                alone.append(Pack((spec,), graph or (gpu and _trains_network(spec))))
                continue
            load = _Load(spec, self._work(spec, config), self._fits(spec) * rows * math.prod(shape))
            alike[_shape_of(config, shape) if gpu else None].append(load)
        return [pack for loads in alike.values() for pack in self._divided(loads, gpu)] + alone

    def _divided(self, loads: list[_Load], gpu: bool) -> list[Pack]:
        """Into packs of nearly one size."""
        most, most_work, most_values = self._limits(gpu)
        size = len(loads)
        work = sum(load.work for load in loads)
        values = sum(load.values for load in loads)
        count = min(size, math.ceil(max(size / most, work / most_work, values / most_values)))
        parts = (loads[n * size // count : (n + 1) * size // count] for n in range(count))
        return [Pack(tuple(load.spec for load in part), gpu) for part in parts]

    def _limits(self, gpu: bool) -> tuple[int, float, int]:
        options = self.study.resources
        most, most_work, most_values = GPU_PACK if gpu else CPU_PACK
        if options.time_limit:  # which is that of one trial
            return 1, math.inf, most_values
        if options.pack != "auto":
            return max(options.pack, 1), math.inf, most_values
        return most, most_work, most_values

    def _repay_a_gpu(self, trials: list[TrialSpec]) -> bool:
        if self.study.resources.gpu != "auto" or trials[0].cell_id in self._on_gpus:
            return True
        networks = filter(_trains_network, trials)
        return sum(self._work(spec, spec.config) for spec in networks) > GPU_WORK

    def _cells_for_gpus(self) -> set[str]:
        """Those that a GPU can pack, if the whole study has enough work for their objective."""
        study = self.study
        cells = defaultdict(set)
        work: dict[Hashable, float] = defaultdict(float)
        for cell in (cell for cell in cells_of(study) if cell.id not in self.header.skipped):
            spec = cell.trial(0, "search", 0, cell.start(), 0)
            if _is_packed(spec.config, *self._sizes(spec, spec.config), gpu=True):
                family = cell.dataset, cell.method.objective
                trials = study.repeats * search_budget(study, cell) + study.options.replicates
                splits = len(self.header.data[cell.dataset].pools)
                work[family] += splits * trials * self._work(spec, spec.config)
                cells[family].add(cell.id)
        least = GPU_WORK if study.resources.gpu == "auto" else 0
        return {cell_id for family in cells if work[family] > least for cell_id in cells[family]}

    def _has_large_graph(self, spec: TrialSpec) -> bool:
        data = self.header.data[spec.dataset]
        rows = data.pools[spec.split]["train"] + data.unlabelled[spec.split]
        configs = (own.config for own in _parts(spec))
        taken = [own.unlabelled for own in configs if own.method.spreads or own.self_training]
        return GRAPH_WORK * min(rows, max(taken, default=0)) ** 2 > GPU_WORK

    def _sizes(self, spec: TrialSpec, config: TrialConfig) -> tuple[list[int], int]:
        """About the shape and the number of its training rows. Its worker knows them exactly."""
        data, pca = self.header.data[spec.dataset], config.preprocess.pca
        rows, each = data.pools[spec.split]["train"], config.per_class
        shape = [pca] if isinstance(pca, int) else data.shape
        sample = min(rows, each * len(data.classes)) if isinstance(each, int) else rows
        guessed = min(rows - sample + data.unlabelled[spec.split], config.unlabelled)
        return shape, sample + guessed if config.self_training else sample

    def _fits(self, spec: TrialSpec) -> int:
        """Each fold leaves one part out, so together they count as one fit fewer."""
        protocol = self.study.dataset(spec.dataset).protocol
        return protocol.folds - (spec.phase == "search") if protocol.validation == "cv" else 1

    def _work(self, spec: TrialSpec, config: TrialConfig) -> float:
        """Of its fits and its scores. An unknown network counts as heavy."""
        if spec.members:
            networks = (own for own in spec.member_specs if own.config.trains_network)
            return sum(self._work(own, own.config) for own in networks)
        (shape, rows), plan = self._sizes(spec, config), self.study.dataset(spec.dataset)
        row, step = packing.row_work(config, shape), packing.step_work(config, shape, rows)
        if row is None or step is None:
            return math.inf
        searching, pools = spec.phase == "search", self.header.data[spec.dataset].pools[spec.split]
        held_out = [pools["validation"] or rows, 0 if searching else pools["test"]]
        passes = SCORING_PASSES * sum(held_out)
        for stress in plan.stresses:
            if not (searching or spec.provisional) or stress.name in map(
                extra_of, self.study.search.metric
            ):
                attacked = stress.settings.get("search_rows" if searching else "rows")
                each = ATTACK_PASSES * min(attacked, sum(held_out)) if attacked else sum(held_out)
                passes += each * len(stress.settings.get("size") or [1])
        return self._fits(spec) * config.training.steps * step + passes * row


def _parts(spec: TrialSpec) -> list[TrialSpec]:
    return spec.member_specs or [spec]


def _trains_network(spec: TrialSpec) -> bool:
    return any(own.config.trains_network for own in _parts(spec))


def _is_packed(config: TrialConfig, shape: list[int], rows: int, gpu: bool) -> bool:
    return not config.self_training and packing.packs(config, shape, rows, gpu)


def _shape_of(config: TrialConfig, shape: list[int]) -> Hashable:
    """Trials of one shape take their steps as one computation."""
    training = config.training
    network = config.architecture, config.dim, shape, config.preprocess.features
    steps = training.steps, training.batch_size, config.per_class, config.method.stretches
    return repr((network, steps))
