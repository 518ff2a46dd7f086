"""What a reader of a study's results should know besides the numbers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from drtstudy.analysis.chance import no_better_than_chance
from drtstudy.analysis.formatting import NAMES_SHOWN, enumerated
from drtstudy.analysis.robustness import stress_remarks
from drtstudy.analysis.view import StudyView
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import GPU_WARNING
from drtstudy.ledger.selection import scores
from drtstudy.ledger.status import CellStatus
from drtstudy.methods import method_class
from drtstudy.settings.forms import Range, show
from drtstudy.settings.shared import SHARED
from drtstudy.study.catalogue import short_name
from drtstudy.study.targets import front_size, only_votes

EDGE = 0.02  # of a range's length


def data_notes(header: Header) -> list[str]:
    plans = header.study.datasets
    prefix = "{}: " if len(plans) > 1 else ""
    return [prefix.format(p.name) + note for p in plans for note in header.data[p.name].notes]


def study_notes(view: StudyView) -> list[str]:
    header, cells, plans = view.header, view.cells, view.study.datasets
    notes = data_notes(header)
    if remaining := sum(cell.remaining for cell in cells):
        notes.append(
            f"The study is not finished. Trials still to run: {remaining:,}. Until then, means "
            "may be over different splits and replicates, while differences are over shared ones."
        )
    concerned: dict[str, list[str]] = defaultdict(list)
    if names := no_better_than_chance(view):
        concerned["The score does not clearly beat chance or the largest class's share"] = names
    for cell in cells:
        for remark in _remarks(header, cell):
            concerned[remark].append(cell.cell.name)
    for remark, names in concerned.items():
        more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
        notes.append(f"{remark} ({'; '.join(names[:NAMES_SHOWN])}{more}).")

    records = [record for cell in cells for record in cell.records]
    if failed := sum(r.state == "failed" and r.spec.phase == "search" for r in records):
        notes.append(f"Search trials that failed: {failed}. They count against the budget.")
    if pruned := sum(record.state == "pruned" for record in records):
        notes.append(
            f"Search trials that were pruned: {pruned:,}. They count against the budget, and "
            "cannot be chosen."
        )
    notes += _unequal_budgets(cells) + _few_draws(header, cells)
    if header.study.search.metric[0] == "knn_accuracy" and not all(map(only_votes, plans)):
        notes.append(
            "The search goes by knn_accuracy, which ignores evaluate.rule, and for a classifier is "
            "a vote among its class scores. Search `accuracy` to judge what each method decides."
        )
    notes += [
        f"{method.label} has its own {', '.join(method.overrides)}, unlike the other methods."
        for method in header.study.datasets[0].methods
        if method.overrides
    ]
    devices = defaultdict(set)  # the study itself puts some of its cells and phases on the CPUs
    for record in (record for record in records if "device" in record.environment):
        devices[record.spec.cell_id, record.spec.phase].add(record.environment["device"])
    if any(len(used) > 1 for used in devices.values()):
        notes.append("Trials of one cell differ in device: cpu, cuda.")
    for name in ("threads", "torch", "drtstudy"):
        if len(used := {r.environment[name] for r in records if name in r.environment}) > 1:
            notes.append(f"Trials differ in {name}: {', '.join(sorted(used))}.")
    warnings = {r.environment[GPU_WARNING] for r in records if GPU_WARNING in r.environment}
    notes += [f"{warning}." for warning in sorted(warnings)]
    if header.changes_after_test:
        changes = "; ".join(dict.fromkeys(header.changes_after_test))
        notes.append(f"The study was changed after test scores existed: {changes}.")
    return notes


def _few_draws(header: Header, cells: list[CellStatus]) -> list[str]:
    study, notes = header.study, []
    searched = any(found.splits[0].budget for found in cells if found.splits)
    if searched and "search.repeats" in study.given and study.search.repeats > study.repeats:
        ran = f"{study.repeats} searches were" if study.repeats > 1 else "one search was"
        notes.append(f"Only {ran} run, as each needs a replicate of its own.")
    searched = searched and study.repeats > 1
    one_split = any(len(header.data[plan.name].pools) == 1 for plan in study.datasets)
    if one_split and (study.repeats if searched else study.options.replicates) == 2:
        what = "searches" if searched else "replicates"
        notes.append(
            f"Two {what} say little about how much {what} vary, so the intervals are wide. Use "
            f"{'five' if searched else 'three'} or more."
        )
    return notes


def _unequal_budgets(cells: list[CellStatus]) -> list[str]:
    """By method. One that learns nothing, or has no setting, is not short of a search."""
    fewest: dict[str, int] = {}
    for found in (found for found in cells if not found.cell.sweep):
        method = found.cell.method
        start = found.cell.variants()[0]
        tunable = start.trains_network or start.own_settings().keys() & found.cell.space.keys()
        for status in found.splits if tunable or found.cell.searched else []:
            trials = len(status.search) // len(status.searches) if found.cell.searched else 0
            fewest[method.label] = min(trials, fewest.get(method.label, trials))
    counts: dict[int, list[str]] = defaultdict(list)
    for label, trials in fewest.items():
        counts[trials].append(label)
    if len(counts) < 2:
        return []
    parts = [f"{n} for {enumerated(counts[n])}" for n in sorted(counts, reverse=True)]
    if len(parts) > 3:
        parts = [parts[0], f"as few as {parts[-1]}"]
    return [f"Search budgets are unequal. The fewest trials in a cell: {'; '.join(parts)}."]


def _at_an_edge(found: CellStatus) -> Iterator[str]:
    """Settings that most searches chose at an end of a range which could be wider.

    The first trial has the defaults, which may lie at an end. That it won shows no trend.
    """
    declared = SHARED | method_class(found.cell.method.objective).own_settings()
    searched = [s for split in found.splits for s in split.searches if s.chosen and s.trials[1:]]
    chosen = [s.chosen for s in searched if s.chosen and s.best and s.best.spec.number]
    for name, form in found.cell.space.items():
        if not isinstance(form, Range):
            continue
        scale = math.log if form.log else float
        values = [scale(v) for each in chosen if isinstance(v := each.get(name), int | float)]
        near = EDGE * (scale(form.high) - scale(form.low))
        limits = (declared[name].at_least, declared[name].at_most) if name in declared else ()
        for word, end in (("bottom", form.low), ("top", form.high)):
            hits = sum(abs(value - scale(end)) <= near for value in values)
            if end not in limits and hits > len(searched) / 2:
                yield (
                    f"The best {short_name(name)} is at the {word} of its range, {show(end)}, "
                    "so a wider range may do better"
                )


def _remarks(header: Header, found: CellStatus) -> Iterator[str]:
    cell, study = found.cell, header.study
    if found.skipped:
        yield f"Skipped: {found.skipped}"
        return
    causes = Counter(record.cause for record in found.records if record.cause)
    usual = f", as with “{causes.most_common(1)[0][0]}”" if causes else ""
    if any(status.search_failed for status in found.splits) and not cell.sweep:
        where = " in a split" if len(found.splits) > 1 else ""
        yield f"No result{where}: every search trial failed{usual}"
    elif not cell.sweep and any(s.failed for status in found.splits for s in status.searches):
        yield f"Every trial of some search failed, so its replicates did not run{usual}"
    replicates = [record for status in found.splits for record in status.replicates]
    if failed := found.failed_replicates:
        yield f"{failed} of {len(replicates)} replicates failed and are left out of the mean{usual}"
    decisive = replicates or [status.best for status in found.splits if status.best]
    facts = [record.facts for record in decisive]
    if any(fact.get("threshold_lowered") for fact in facts):
        yield "t(+1) came out at or above t(−1), and was lowered below it"
    if any(fact.get("converged") == 0 for fact in facts):
        yield "The solver reached its limit of steps or iterations before the loss was stable"
    if any(fact.get("neighbour_pairs") == 0 for fact in facts):
        yield "No two rows were neighbours, so isometry had no effect"
    if more := [fact["unlabelled_rows"] for fact in facts if "unlabelled_rows" in fact]:
        most = max(more)
        yield (
            f"Training also used {most:,.0f} rows of the training pool without their labels"
            if most
            else "`unlabelled` is set, but the training pool has no row outside the sample"
        )
    dims = ((r.spec.settings.get("dim"), r.facts.get("embedding_dim")) for r in decisive)
    if short := [got for asked, got in dims if isinstance(asked, int) and got and got < asked]:
        yield f"The method found fewer dimensions than dim, as few as {min(short):.0f}"
    stresses = (each.stress for each in study.dataset(cell.dataset).stresses)
    if cell.fine_tunes and any(stress.needs == "numbers" for stress in stresses):
        yield "Stresses of features move its own tuned ones, whose scale may not be the others'"
    if "train_per_class" in cell.searched and not cell.sweep:
        yield "train_per_class was searched, so methods may differ in size; a grid compares them"
    k, size = cell.fixed.get("evaluate.k"), cell.fixed.get("train_per_class")
    if isinstance(k, int) and isinstance(size, int) and k >= 2 * size:
        yield "k is at least twice train_per_class, so no class can win a majority"
    fronts = (status.front for status in found.splits)
    ended = found.state == "done" and cell.searched and not cell.sweep and study.options.replicates
    if ended and front_size(study) > 1 and not any(fronts):
        yield "One trial was best in every target, so the front has no other point to replicate"
    yield from _at_an_edge(found)
    yield from stress_remarks(header, found)
    tied = [
        sum(r.state == "complete" and scores(study, r) == scores(study, s.best) for r in s.trials)
        >= max(3, sum(r.state != "pruned" for r in s.trials) / 4)
        for status in found.splits
        for s in status.searches
        if s.best
    ]
    if sum(tied) > len(tied) / 2:
        yield "Validation could not tell many of the best trials apart, so the earliest was chosen"
