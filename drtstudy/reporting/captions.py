"""The sentences that say how a table is to be read."""

from drtstudy.analysis.chance import chance
from drtstudy.analysis.robustness import levels
from drtstudy.analysis.searches import scored_trials, searches_of, was_searched
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import headed, neighbour_unit, number, points, pool_name, title
from drtstudy.ledger.header import Header
from drtstudy.measures.base import Chance, Measure
from drtstudy.reporting.tables import beside
from drtstudy.study.family import Family
from drtstudy.study.plan import DatasetPlan

EXPLORATORY = "The study file declared other comparisons, so take these as exploratory."


def data_line(header: Header, plan: DatasetPlan) -> str:
    data = header.data[plan.name]
    rows = data.pools[0]
    image = len(data.shape) > 1
    shape = "×".join(map(str, data.shape[1:] if image and data.shape[0] == 1 else data.shape))
    cv = plan.protocol.validation == "cv"
    folds = f" in up to {plan.protocol.folds} folds" if cv else ""
    validation = "" if cv else f", {rows['validation']:,} validation"
    splits = f" in the first of {len(data.pools)} splits" if data.pools[1:] else ""
    return (
        f"{plan.name}: {sum(rows.values()):,} rows of {shape} "
        f"{'pixels' if image else 'features'} in {len(data.classes):,} classes. "
        f"Pools{' by class' if plan.data.by_class else ''}{splits}: "
        f"{rows['train']:,} training{folds}{validation}, {rows['test']:,} test."
    )


def heading(view: StudyView) -> str:
    return f"{pool_name(view)} {headed(view.declared[view.measure])}"


def other_columns(view: StudyView) -> list[str]:
    found = list(filter(None, (view.declared[name].explanation for name in beside(view))))
    if view.tested:
        target = view.declared[view.target]
        better = ", where less is better" if target.sign < 0 else ""
        found.append(f"`validation` is the {title(target)} that picks a method{better}.")
        if view.labels[1:] and any(status.split for status in view.statuses):
            found.append("`pick` takes in each split the method that its own validation picks.")
    return found


def differing_choices(view: StudyView) -> str:
    if any(len({repr(own) for s in c.splits for own in s.choices}) > 1 for c in view.cells):
        return "Where searches chose differently, settings show as `least..most` or `this|that`."
    return ""


def chance_line(measure: Measure, level: Chance | None) -> str:
    return f"{level.by.capitalize()} scores {number(measure, level.rate)}%." if level else ""


def reading(view: StudyView, plan: DatasetPlan) -> list[str]:
    """Of a data set's table of results. Some of the sentences may be empty."""
    level = chance(view, plan.name, view.measure)
    return [
        chance_line(view.declared[view.measure], level),
        interval_scope(view, plan),
        _labels_used(view, plan),
    ]


def interval_scope(view: StudyView, plan: DatasetPlan) -> str:
    pools = view.header.data[plan.name].pools
    cells = view.cells_of(plan.name)
    if not view.tested:
        unseen = "" if view.ledger.has_test_scores else "No trial has seen the test pool. "
        return f"{unseen}The best of a search is an optimistic score."
    used = {sum(bool(s.complete_replicates) for s in c.splits) for c in cells}
    if max(used) > 1:
        which = (
            f"the {len(pools)} splits" if used - {0} == {len(pools)} else "the splits with a result"
        )
        lone = " For a cell with a result in only one, it varies over that one's test rows."
        return (
            f"An interval varies over {which}, each with its own search, and allows for their "
            f"overlap.{lone if 1 in used else ''}"
        )
    sampled = any(found.cell.fixed.get(SIZE) != "all" for found in cells)
    runs = f" and the replicates' {'training samples and ' if sampled else ''}initial weights"
    luck = ", but not over the search. `search.repeats` would add that."
    if not any(map(was_searched, cells)):
        luck = "."
    elif view.study.repeats > 1:
        luck = f", and over {view.study.repeats} independent searches."
    return (
        f"An interval varies over the draw of the test {drawn(plan)} ({pools[0]['test']:,} rows)"
        f"{runs if view.study.options.replicates > 1 else ''}{luck}"
    )


def drawn(plan: DatasetPlan) -> str:
    return "classes" if plan.data.by_class else "groups" if plan.data.group else "rows"


def _labels_used(view: StudyView, plan: DatasetPlan) -> str:
    """Every label that went into choosing a cell's settings. Empty if nothing was searched."""
    sizes = {
        int(record.facts["train_rows"])
        for found in view.cells_of(plan.name)
        for record in scored_trials(searches_of(found), view.target)
    }
    if not sizes:
        return ""
    pools = view.header.data[plan.name].pools
    each = " in each search" if view.study.repeats > 1 else " in each split" if pools[1:] else ""

    def count(more: int = 0) -> str:
        return " to ".join(f"{n + more:,}" for n in sorted({min(sizes), max(sizes)}))

    if plan.protocol.validation == "cv":
        return f"Settings were chosen on folds of the training sample, with {count()} labels{each}."
    held = pools[0]["validation"]
    return (
        f"Settings were chosen with {held:,} validation labels and {count()} for training, "
        f"{count(held)} in all{each}."
    )


def is_declared(view: StudyView, family: Family) -> bool:
    """The study file fixes two families: in the measure compared, and under the leading stress."""
    stresses = (view.robustness(plan.name) for plan in view.study.datasets if plan.stresses)
    return family in (view.family, *map(view.family_in, stresses))


def stress_scope(view: StudyView, plan: DatasetPlan) -> str:
    """What the sizes of a data set's stresses mean, and how many rows an attack took."""
    pools = view.header.data[plan.name].pools
    tested = pools[0]["test"]
    parts = []
    where = " in the first split" if pools[1:] else ""
    for each in plan.stresses:
        unit = neighbour_unit(view, plan.name, each.stress)
        if unit:
            parts.append(
                "A size of 1 neighbour unit is the usual distance between nearest rows in a sample "
                f"of the training pool: an {unit.name} of {unit.length:.3g}{where}."
            )
    if any(levels(each, admitted=True) for each in plan.stresses):
        parts.append(
            "`admitted` counts the members who are still let in and rightly named, as "
            "open_set_rate does, while the enrolled examples and the threshold stay clean."
        )
    attacks = [each for each in plan.stresses if each.kind == "attack" and view.tested]
    for each in attacks:
        rows = each.settings["rows"]
        some = f"{rows:,} of the {tested:,} test rows, which may be easier or harder than the rest"
        parts.append(f"`{each.name}` took {some if rows < tested else 'all the test rows'}.")
    if attacks:
        parts.append(
            "An attack counts a row only if it found no change of that size that makes the model "
            "err. `certified` counts those for which there provably is none. That proof needs a "
            "linear map or a `lipschitz` network, with k = 1."
        )
    return " ".join(dict.fromkeys(parts))


def label_noise_scope(view: StudyView) -> str:
    return (
        f"A difference is the test {title(view.declared[view.measure])} with label noise minus "
        "that without, on the same training rows and seeds. Holm's method adjusts the p-values."
    )


def family_scope(view: StudyView, family: Family) -> str:
    found = view.comparisons(family)
    measure = view.declared[family.metric]
    if not found:
        return "There is no comparison: it takes two methods, and replicates above 0."
    text = (
        f"A difference is the method's test {title(measure)} minus that of {family.baseline}"
        f"{', in points' if measure.share else ''}, paired by replicate. `unclear` means that the "
        "data cannot separate the two at the 5% level, not that they are equal."
    )
    if any(each.one_search for each in found):
        text += (
            " With one search, `ahead`, `behind` and `level` are said of the settings that it "
            "chose. Another search could reverse them."
        )
    if len(found) > 1:
        text += (
            f" Holm's method adjusts the p-values, not the intervals, for all {len(found)} tests."
        )
    if found[0].margin:
        size = points(measure, found[0].margin)
        text += f" `equivalent` means that the whole interval lies within the margin of {size}."
    if any(each.needs for each in found):
        text += (
            " What would settle a comparison is the size at which a study has an 80% chance to "
            "show a difference, or else equivalence, if the difference found is the true one."
        )
    if not all(each.comparable for each in found):
        text += " An attack without gradients gives no figure that can be tested against another."
    if not is_declared(view, family):
        text += f" {EXPLORATORY}"
    return text
