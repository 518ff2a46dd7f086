"""Which of a study's measures it searches, and which stands for robustness in its results."""

from collections.abc import Iterable

from drtstudy.measures.retired import PERTURBED
from drtstudy.measures.stresses.measure import AdmittedMeasure, StressMeasure
from drtstudy.messages import did_you_mean
from drtstudy.methods import method_class
from drtstudy.settings.forms import listed_values
from drtstudy.settings.shared import RULE
from drtstudy.study.extras import extra_of
from drtstudy.study.plan import DatasetPlan, Study

AUTO_FRONT = 4


def is_stress(study: Study, measure: str) -> bool:
    return isinstance(study.scored_by[measure], StressMeasure)


def only_votes(plan: DatasetPlan) -> bool:
    """Then `accuracy` and `knn_accuracy` are one and the same."""
    rules = (method.space[RULE] for method in plan.methods if RULE in method.space)
    classifies = any(method_class(method.objective).classifies for method in plan.methods)
    return not classifies and all(listed_values(rule) == ["knn"] for rule in rules)


def target_problem(study: Study, measure: str, searched: bool = False) -> str | None:
    """Why it cannot be compared or searched, as the rest of a sentence that starts with the key."""
    targets = [name for name, own in study.scored_by.items() if own.is_target]
    if measure == PERTURBED and measure not in targets:
        anew = " A folder that searched it cannot continue, so use --out too." if searched else ""
        return f"cannot be {measure}, which the stress `noise` has replaced. Write noise/1.{anew}"
    if measure not in targets:
        sizes = [name for name in targets if extra_of(name) == extra_of(measure)]
        if sizes:
            return f"cannot be {measure}. That stress has the measures {', '.join(sizes)}."
        listed = " Its size must also be listed under `stress`." if "/" in measure else ""
        return f"cannot be {measure}. {did_you_mean(measure, targets)}{listed}"
    for plan in study.datasets:
        if measure not in plan.scored_by:
            return f"cannot be {measure}, which the data set {plan.name} lacks."
        if searched and not plan.scored_by[measure].searchable:
            return (
                f"cannot be {measure}, since test data must not choose settings. Give that stress "
                "a second file as `validation`."
            )
    return None


def robustness_measure(study: Study, dataset: str | None = None) -> str | None:
    """The study file alone decides it, so that no test score can.

    Unless the file names or searches one, it is the middle size of the first attack, or else of
    the first stress. Under the goal identify, the first that counts admitted members comes before
    those. Without a stress there is none, unless an earlier release stored one.
    """
    named: Iterable[str | None] = (study.compare.stress, *study.search.metric, study.compare.metric)
    for measure in filter(None, named):
        if is_stress(study, measure):
            return measure
    plan = study.dataset(dataset) if dataset else study.datasets[0]
    if not plan.stresses:
        return PERTURBED if PERTURBED in plan.retired else None
    for stress in plan.stresses:
        admitted = [n for n, own in stress.measures().items() if isinstance(own, AdmittedMeasure)]
        if admitted:
            return admitted[len(admitted) // 2]
    first = min(plan.stresses, key=lambda stress: stress.kind != "attack")
    levels = [name for name in first.measures() if not name.endswith("/certified")]
    return levels[len(levels) // 2]


def front_size(study: Study) -> int:
    """How many points of each search's Pareto front get replicates, the chosen one included."""
    search = study.search
    if not search.metric[1:]:
        return 1
    if isinstance(search.front, int):
        return search.front
    return 1 if all(study.scored_by[name].always for name in search.metric) else AUTO_FRONT
