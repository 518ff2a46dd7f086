"""Which trials a worker gets together, and on what device. The study alone decides both.

So no result depends on the workers, and a pack that was interrupted is formed again as it was.
"""

import math
from dataclasses import dataclass

from drtstudy.ledger.header import Header
from drtstudy.methods import packing
from drtstudy.methods.config import TrialConfig
from drtstudy.study.cells import ScoringSpec, TrialSpec
from drtstudy.study.extras import extra_of

# The most trials, work and training values of a pack. For a CPU that work is about two seconds,
# which is all that a round can lose on a cluster that had a free core for each trial.
CPU_PACK = 10, 6e10, 2**24
GPU_PACK = 256, 2e13, 2**27
GPU_WORK = 3e11  # under `gpu: auto`, a round of less work stays on the CPUs
SCORING_PASSES, ATTACK_PASSES = 4, 1000  # through the network, for each held-out row


@dataclass(frozen=True)
class Pack:
    """Trials of one method on one split, in one phase."""

    trials: tuple[TrialSpec, ...]
    gpu: bool = False

    def apart(self) -> list["Pack"]:
        return [Pack((spec,), self.gpu) for spec in self.trials]


class Packer:
    def __init__(self, header: Header, gpus: bool = False) -> None:
        self.header, self.study, self.gpus = header, header.study, gpus

    def packs(self, trials: list[TrialSpec]) -> list[Pack]:
        """Of trials that are ready together, finished or not. They are of nearly one size."""
        configs, options = [spec.config for spec in trials], self.study.resources
        work = [self._work(*both) for both in zip(trials, configs, strict=True)]
        networks = [any(own.config.trains_network for own in _parts(spec)) for spec in trials]
        heavy = sum(w for w, network in zip(work, networks, strict=True) if network) > GPU_WORK
        gpu = self.gpus and (heavy or options.gpu != "auto")
        alone, together, total, values = [], [], 0.0, 0
        for spec, config, own, network in zip(trials, configs, work, networks, strict=True):
            shape, rows = self._sizes(spec, config)
            apart = isinstance(spec, ScoringSpec) or config.self_training
            if apart or not packing.packs(config, shape, rows, gpu):
                alone.append(Pack((spec,), gpu and network))
            else:
                together.append(spec)
                total, values = total + own, values + self._fits(spec) * rows * math.prod(shape)
        most, most_work, most_values = GPU_PACK if gpu else CPU_PACK
        if options.time_limit or options.pack != "auto":  # a limit is that of one trial
            most, most_work = 1 if options.time_limit else max(int(options.pack), 1), math.inf
        size = len(together)
        count = min(size, math.ceil(max(size / most, total / most_work, values / most_values)))
        parts = (together[n * size // count : (n + 1) * size // count] for n in range(count))
        return [*(Pack(tuple(part), gpu) for part in parts), *alone]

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
