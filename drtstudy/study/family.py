"""The family of comparisons: which methods stand against which, and in what measure."""

from collections.abc import Iterator
from dataclasses import dataclass

from drtstudy.errors import InputError
from drtstudy.messages import did_you_mean
from drtstudy.study.extras import spelled
from drtstudy.study.plan import Study
from drtstudy.study.targets import target_problem


@dataclass(frozen=True)
class Family:
    baseline: str
    methods: tuple[str, ...]
    metric: str

    def problems(self, study: Study) -> Iterator[tuple[str, str]]:
        """The key at fault, and the rest of a sentence that starts with it."""
        labels = study.labels
        for key, named in (("baseline", [self.baseline]), ("methods", self.methods)):
            for label in (label for label in named if label not in labels):
                hint = did_you_mean(label, labels)
                yield key, f"names {label}, which is no method of this study. {hint}"
        if self.baseline in self.methods:
            yield "methods", f"lists {self.baseline}, which is the baseline."
        if problem := target_problem(study, self.metric):
            yield "metric", problem


def family_of(
    study: Study,
    baseline: str | None = None,
    methods: list[str] | None = None,
    metric: str | None = None,
) -> Family:
    """What is not given here comes from the study's `compare`."""
    declared, labels = study.compare, study.labels
    former = declared.baseline or labels[0]
    if not methods and baseline:  # the former baseline takes the place of the new one
        members = [former, *declared.methods] if declared.methods else labels
        methods = [label for label in members if label != baseline]
    methods = methods or declared.methods or [label for label in labels if label != former]
    return Family(
        baseline or former,
        tuple(sorted(set(methods), key=[*labels, *methods].index)),
        metric or declared.metric or study.shown_metric,
    )


def checked_family(
    study: Study, baseline: str | None, methods: list[str] | None, metric: str | None
) -> Family:
    family = family_of(study, baseline, methods, metric and spelled(metric))
    for key, problem in family.problems(study):
        raise InputError(f"The comparison's {key} {problem}")
    return family
