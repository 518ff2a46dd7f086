"""The rounds of a study. Each is a smaller study, which the next one extends."""

import math
from dataclasses import dataclass, replace

from drtstudy.methods import method_class
from drtstudy.study.cells import cells_of, search_budget
from drtstudy.study.extras import extra_of
from drtstudy.study.plan import CompareOptions, DatasetPlan, Study
from drtstudy.study.targets import front_size


@dataclass(frozen=True)
class Round:
    """How much of a study has run when the round ends."""

    methods: list[str]
    trials: int
    replicates: int
    extras: list[str]  # the stresses and the user's own measures
    sweeps: list[str]
    provisional: bool  # its replicates give way to those of the next round

    def covers(self, other: "Round") -> bool:
        return (
            {*self.methods} >= {*other.methods}
            and self.trials >= other.trials
            and self.replicates >= other.replicates
            and {*self.extras} >= {*other.extras}
            and {*self.sweeps} >= {*other.sweeps}
            and self.provisional <= other.provisional
        )


def rounds_of(study: Study) -> list[Round]:
    """The quick methods, all methods, ever more search, and then the stresses and replicates."""
    searched = any(search_budget(study, cell) for cell in cells_of(study) if cell.searched)
    whole = Round(
        study.labels,
        study.search.trials if searched else 0,
        study.options.replicates,
        sorted({name for plan in study.datasets for name in plan.extras}),
        [sweep.label for sweep in study.datasets[0].sweeps],
        provisional=False,
    )
    final = [whole]
    if study.first_replicates < whole.replicates:
        final.insert(0, replace(whole, replicates=study.first_replicates))
    replicates = min(1, whole.replicates)
    defaults = Round(whole.methods, 0, replicates, _aimed_at(study), [], provisional=True)
    quick = _quick_methods(study)
    early = [replace(defaults, methods=quick)] if quick and quick != whole.methods else []
    early += [replace(defaults, trials=trials) for trials in (0, *_searches(study, whole.trials))]
    return [each for each in early if replace(each, provisional=False) != final[0]] + final


def _quick_methods(study: Study) -> list[str]:
    """With their ensemble, if they are several."""
    kinds = {method.label: method_class(method.objective) for method in study.datasets[0].methods}
    several = sum(kind.quick for kind in kinds.values()) > 1
    return [label for label, kind in kinds.items() if kind.quick or (kind.mixes and several)]


def _searches(study: Study, most: int) -> list[int]:
    """Their lengths double, and end with a batch."""
    doublings = max(0, math.ceil(math.log2(max(most, 1) / study.search.opening)))
    lengths = [study.search.opening * 2**power for power in range(doublings)]
    return [*lengths, most] if most and study.repeats > 1 else lengths


def _aimed_at(study: Study) -> list[str]:
    """The stresses and own measures without which there would be no pick or no comparison."""
    targets = map(extra_of, filter(None, [*study.search.metric, study.compare.metric]))
    return sorted(study.datasets[0].extras.keys() & targets)


def within(study: Study, reach: Round) -> Study:
    """The part of the study that has run when this round ends."""
    extras = {*reach.extras, *_aimed_at(study)}

    def part(plan: DatasetPlan) -> DatasetPlan:
        return replace(
            plan,
            methods=[method for method in plan.methods if method.label in reach.methods],
            sweeps=[
                s for s in plan.sweeps if s.label in reach.sweeps and s.method in reach.methods
            ],
            stresses=[stress for stress in plan.stresses if stress.name in extras],
            own_measures=[measure for measure in plan.own_measures if measure.name in extras],
        )

    trials = min(reach.trials, study.search.trials)
    front = 1 if reach.provisional else front_size(study)
    return replace(
        study,
        options=replace(study.options, replicates=min(reach.replicates, study.options.replicates)),
        search=replace(study.search, trials=trials, front=front),
        compare=_among(study.compare, reach.methods, extras),
        datasets=list(map(part, study.datasets)),
        provisional=reach.provisional,
    )


def _among(compare: CompareOptions, methods: list[str], extras: set[str]) -> CompareOptions:
    if compare.stress and extra_of(compare.stress) not in extras:
        compare = replace(compare, stress=None)
    if compare.baseline in methods:
        return replace(compare, methods=[label for label in compare.methods if label in methods])
    others = [label for label in compare.methods if label in methods[1:]]
    return replace(compare, baseline=None, methods=others)
