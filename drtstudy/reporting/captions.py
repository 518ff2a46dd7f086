"""The sentences that say how a table is to be read."""

from drtstudy.analysis.chance import chance_in_words
from drtstudy.analysis.robustness import unit_length
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import number, title
from drtstudy.ledger.header import Header
from drtstudy.reporting.tables import beside
from drtstudy.study.family import Family, family_of
from drtstudy.study.plan import DatasetPlan

EXPLORATORY = "The study file declared other comparisons, so take these as exploratory."


def data_line(header: Header, plan: DatasetPlan) -> str:
    data = header.data[plan.name]
    rows, image = data.pools[0], len(data.shape) > 1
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
    unit = " (%)" if view.declared[view.measure].share else ""
    return f"{'test' if view.tested else 'validation'} {title(view.declared[view.measure])}{unit}"


def other_columns(view: StudyView) -> list[str]:
    found = [text for name in beside(view) if (text := view.declared[name].explanation)]
    if view.tested:
        target = view.declared[view.study.search.metric[0]]
        found.append(f"`validation` is the {title(target)} that picks a method.")
    if any(len({repr(own) for s in c.splits for own in s.choices}) > 1 for c in view.cells):
        found.append(
            "Where searches chose differently, settings show as `least..most` or `this|that`."
        )
    return found


def chance_line(view: StudyView, plan: DatasetPlan) -> str:
    return chance_in_words(view, plan.name, view.measure)


def interval_scope(view: StudyView, plan: DatasetPlan) -> str:
    pools, replicates = view.header.data[plan.name].pools, view.study.options.replicates
    if replicates == 0:
        unseen = "" if view.ledger.has_test_scores else "No trial has seen the test pool. "
        return f"{unseen}The best of a search is an optimistic score."
    used = {sum(bool(s.complete_replicates) for s in c.splits) for c in view.cells_of(plan.name)}
    if max(used) > 1:
        which = (
            f"the {len(pools)} splits" if used - {0} == {len(pools)} else "the splits with a result"
        )
        lone = " For a cell with a result in only one, it varies over that one's test rows."
        return (
            f"An interval varies over {which}, each with its own search, and allows for their "
            f"overlap.{lone if 1 in used else ''}"
        )
    sampled = any(found.cell.fixed.get(SIZE) != "all" for found in view.cells_of(plan.name))
    runs = f" and the replicates' {'training samples and ' if sampled else ''}initial weights"
    statuses = [status for found in view.cells_of(plan.name) for status in found.splits]
    searches = max((len(status.searches) for status in statuses), default=1)
    luck = "."
    if searches > 1:
        luck = f", and over {searches} independent searches."
    elif any(status.budget for status in statuses):
        luck = ", but not over the search. `search.repeats` would add that."
    return (
        f"An interval varies over the draw of the test {drawn(plan)} ({pools[0]['test']:,} rows)"
        f"{runs if replicates > 1 else ''}{luck}"
    )


def drawn(plan: DatasetPlan) -> str:
    return "classes" if plan.data.by_class else "groups" if plan.data.group else "rows"


def labels_used(view: StudyView, plan: DatasetPlan) -> str:
    """Every label that went into choosing a cell's settings. Empty if nothing was searched."""
    sizes = {
        int(record.facts["train_rows"])
        for found in view.cells_of(plan.name)
        for status in found.splits
        for record in status.search
        if record.state == "complete"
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
    return family in (view.family, *(family_of(view.study, metric=name) for name in stresses))


def stress_scope(view: StudyView, plan: DatasetPlan) -> str:
    """What the sizes of a data set's stresses mean, and how many rows an attack took."""
    pools, parts = view.header.data[plan.name].pools, []
    where = " in the first split" if pools[1:] else ""
    for each in plan.stresses:
        if unit := unit_length(view.header, plan.name, each):
            parts.append(
                "A size of 1 neighbour unit is the usual distance between nearest rows in a sample "
                f"of the training pool: an {unit[1]} of {unit[0]:.3g}{where}."
            )
    attacks = [each for each in plan.stresses if each.kind == "attack" and view.tested]
    for each in attacks:
        rows = min(each.settings["rows"], tested := pools[0]["test"])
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
    count, measure = len(view.comparisons(family)), view.declared[family.metric]
    if not count:
        return "There is no comparison: it takes two methods, and replicates above 0."
    text = (
        f"A difference is the method's test {title(measure)} minus that of {family.baseline}"
        f"{', in points' if measure.share else ''}, paired by replicate. `unclear` means that the "
        "data cannot separate the two at the 5% level, not that they are equal."
    )
    if any(found.one_search for found in view.comparisons(family)):
        text += (
            " With one search, `ahead`, `behind` and `level` are said of the settings that it "
            "chose. Another search could reverse them."
        )
    if count > 1:
        text += f" Holm's method adjusts the p-values, not the intervals, for all {count} tests."
    if margin := next((found.margin for found in view.comparisons(family)), None):
        size = f"{number(measure, margin)}{' points' * measure.share}"
        text += f" `equivalent` means that the whole interval lies within the margin of {size}."
    if any(found.needs for found in view.comparisons(family)):
        text += (
            " What would settle a comparison is the size at which a study has an 80% chance to "
            "show a difference, or else equivalence, if the difference found is the true one."
        )
    if not all(found.comparable for found in view.comparisons(family)):
        text += " An attack without gradients gives no figure that can be tested against another."
    if not is_declared(view, family):
        text += f" {EXPLORATORY}"
    return text
