"""What a reader of a study's results should know besides the numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from drtstudy.analysis.chance import no_better_than_chance
from drtstudy.analysis.picks import has_pick, pick
from drtstudy.analysis.robustness import drift, gradient_free
from drtstudy.analysis.searches import (
    at_an_edge,
    fewest_trials,
    mostly_tied,
    searches_of,
    was_searched,
)
from drtstudy.analysis.view import SIZE, StudyView
from drtstudy.display.formatting import NAMES_SHOWN, enumerated
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import GPU_WARNING, UNLABELLED_AT_HAND, UNLABELLED_ROWS
from drtstudy.ledger.status import CellStatus
from drtstudy.settings.forms import Fixed, show
from drtstudy.study.catalogue import short_name
from drtstudy.study.plan import DatasetPlan, Study
from drtstudy.study.rounds import Round
from drtstudy.study.targets import front_size, only_votes

# A stored study keeps the notes on its data as text, so the grave ones are known by their words.
# The gravest are first.
_DATA_FAULTS = (
    "alone give the label away",
    "the scores are too good",
    "can make every method look better",
    "also in the training pool:",
    "also in a test pool",
    "Rows that are also in `data`",
    "marks as test are trained on",
    "always count as errors",
    "count as different classes",
    "counts as a class",
)


def data_notes(header: Header) -> list[str]:
    plans = header.study.datasets
    prefix = "{}: " if len(plans) > 1 else ""
    return [
        prefix.format(plan.name) + note
        for plan in plans
        for note in (*header.data[plan.name].notes, *_unused_rows(header, plan))
    ]


def _unused_rows(header: Header, plan: DatasetPlan) -> Iterator[str]:
    limits = (method.space.get("unlabelled", Fixed(0)) for method in plan.methods)
    if any(header.data[plan.name].unlabelled) and all(limit == Fixed(0) for limit in limits):
        yield "No method of this study uses the unlabelled rows. `spread` is one that would."


def study_notes(view: StudyView) -> list[str]:
    return [
        *data_notes(view.header),
        *_unfinished(view),
        *_at_chance(view),
        *_by_remark(view.cells, _failures),
        *_by_remark(view.cells, partial(_remarks, view.study)),
        *_by_remark(view.cells, _advice),
        *_failed_trials(view),
        *_of_the_searches(view),
        *_flaws_of_the_design(view),
        *_of_the_runs(view),
        *_late_changes(view),
        *_gpu_warnings(view),
    ]


def urgent_notes(view: StudyView) -> list[str]:
    """Those that change what the user should do, the gravest first."""
    picks = [pick(view, plan.name) for plan in view.study.datasets if has_pick(view, plan.name)]
    failures = list(_by_remark(view.cells, _failures))
    of_the_data = data_notes(view.header)
    return [
        *dict.fromkeys(note for sign in _DATA_FAULTS for note in of_the_data if sign in note),
        *_unfinished(view),
        *(failures or _failed_trials(view)),
        *_at_chance(view),
        *_flaws_of_the_design(view),
        *_late_changes(view),
        *_gpu_warnings(view),
        *_by_remark(picks, _advice),
    ]


def round_in_words(study: Study, reach: Round) -> str:
    methods = "all methods" if {*study.labels} <= {*reach.methods} else "the quick methods"
    if not reach.provisional and methods != "all methods":
        methods = "its earlier methods"
    trials = min(reach.trials, study.search.trials)
    settings = f"after {trials:,} search trials each" if trials else "at their first settings"
    unstressed = any(plan.extras.keys() - {*reach.extras} for plan in study.datasets)
    return f"{methods} {settings}" + ", before the stresses" * unstressed


def _unfinished(view: StudyView) -> Iterator[str]:
    if view.round:
        yield (
            "The study is not finished. These results are those of its last whole round, with "
            f"{round_in_words(view.ledger.header.study, view.round)}. Trials still to run: "
            f"{view.remaining:,}. Run it again to continue."
        )
    elif view.remaining:
        yield (
            f"The study is not finished. Trials still to run: {view.remaining:,}. Until then, "
            "means may be over different splits and replicates, while differences are over shared "
            "ones. Run it again to continue."
        )


def _at_chance(view: StudyView) -> Iterator[str]:
    names = no_better_than_chance(view)
    if names:
        yield _naming("The score does not clearly beat chance or the largest class's share", names)


def _by_remark(
    cells: list[CellStatus], remarks: Callable[[CellStatus], Iterator[str]]
) -> Iterator[str]:
    concerned = defaultdict(list)
    for cell in cells:
        for remark in remarks(cell):
            concerned[remark].append(cell.cell.name)
    for remark, names in concerned.items():
        yield _naming(remark, names)


def _naming(remark: str, names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"{remark} ({'; '.join(names[:NAMES_SHOWN])}{more})."


def _search_trials(view: StudyView, state: str) -> int:
    return sum(r.state == state for r in view.records if r.spec.phase == "search")


def _failed_trials(view: StudyView) -> Iterator[str]:
    failed = _search_trials(view, "failed")
    if failed:
        yield f"Search trials that failed: {failed}. They count against the budget."


def _of_the_searches(view: StudyView) -> Iterator[str]:
    study = view.study
    pruned = _search_trials(view, "pruned")
    if pruned:
        yield (
            f"Search trials that were pruned: {pruned:,}. They count against the budget, and "
            "cannot be chosen."
        )
    if not (view.round and view.round.provisional):
        yield from _unequal_budgets(view.cells)
    if any(status.quota < study.options.replicates for status in view.statuses):
        yield "Cells that were clearly behind on validation got fewer replicates."
    for method in study.datasets[0].methods:
        own = ", ".join(name for name in method.overrides if name in method.given)
        if own:
            yield f"{method.label} has its own {own}, unlike the other methods."


def _flaws_of_the_design(view: StudyView) -> Iterator[str]:
    study = view.study
    searched = any(map(was_searched, view.cells))
    if searched and "search.repeats" in study.given and study.search.repeats > study.repeats:
        ran = f"{study.repeats} searches were" if study.repeats > 1 else "one search was"
        yield f"Only {ran} run, as each needs a replicate of its own."
    repeated = searched and study.repeats > 1
    one_split = any(len(view.header.data[plan.name].pools) == 1 for plan in study.datasets)
    if one_split and (study.repeats if repeated else study.options.replicates) == 2:
        what = "searches" if repeated else "replicates"
        yield (
            f"Two {what} say little about how much {what} vary, so the intervals are wide. Use "
            f"{'five' if repeated else 'three'} or more."
        )
    if view.target == "knn_accuracy" and not all(map(only_votes, study.datasets)):
        yield (
            "The search goes by knn_accuracy, which ignores evaluate.rule, and for a classifier is "
            "a vote among its class scores. Search `accuracy` to judge what each method decides."
        )
    in_folds = [c.cell for c in view.cells if view.plan(c.cell.dataset).protocol.validation == "cv"]
    if len({cell.sampling for cell in in_folds}) > 1:
        yield (
            "Under cv, each way of sampling validates on its own rows, so validation cannot rank "
            "them. To choose between them, use validation: holdout."
        )


def _of_the_runs(view: StudyView) -> Iterator[str]:
    devices = defaultdict(set)  # the study itself puts some of its cells and phases on the CPUs
    for record in view.records:
        if "device" in record.environment:
            devices[record.spec.cell_id, record.spec.phase].add(record.environment["device"])
    if any(len(used) > 1 for used in devices.values()):
        yield "Trials of one cell differ in device: cpu, cuda."
    for name in ("threads", "torch", "drtstudy"):
        used = view.used(name)
        if len(used) > 1:
            yield f"Trials differ in {name}: {', '.join(used)}."


def _late_changes(view: StudyView) -> Iterator[str]:
    changes = "; ".join(dict.fromkeys(view.header.changes_after_test))
    if changes:
        yield f"The study was changed after test scores existed: {changes}."


def _gpu_warnings(view: StudyView) -> list[str]:
    return [f"{warning}." for warning in view.used(GPU_WARNING)]


def _unequal_budgets(cells: list[CellStatus]) -> Iterator[str]:
    methods = defaultdict(list)
    for label, trials in fewest_trials(cells).items():
        methods[trials].append(label)
    parts = [f"{n} for {enumerated(methods[n])}" for n in sorted(methods, reverse=True)]
    if len(parts) > 3:
        parts = [parts[0], f"as few as {parts[-1]}"]
    if len(parts) > 1:
        yield f"Search budgets are unequal. The fewest trials in a cell: {'; '.join(parts)}."


def _failures(found: CellStatus) -> Iterator[str]:
    cell = found.cell
    if found.skipped:
        yield f"Skipped: {found.skipped}"
        return
    causes = Counter(record.cause for record in found.records if record.cause)
    usual = f", as with “{causes.most_common(1)[0][0]}”" if causes else ""
    if any(status.search_failed for status in found.splits) and not cell.sweep:
        where = " in a split" if len(found.splits) > 1 else ""
        yield f"No result{where}: every search trial failed{usual}"
    elif not cell.sweep and any(search.failed for search in searches_of(found)):
        yield f"Every trial of some search failed, so its replicates did not run{usual}"
    replicates = [record for status in found.splits for record in status.replicates]
    failed = found.failed_replicates
    if failed:
        yield f"{failed} of {len(replicates)} replicates failed and are left out of the mean{usual}"


def _advice(found: CellStatus) -> Iterator[str]:
    """On what to change in the study file, for a better result of this cell."""
    if found.skipped:
        return
    k = found.cell.fixed.get("evaluate.k")
    size = found.cell.fixed.get(SIZE)
    if isinstance(k, int) and isinstance(size, int) and k >= 2 * size:
        yield "k is at least twice train_per_class, so no class can win a majority"
    for name, end, upper in at_an_edge(found):
        yield (
            f"The best {short_name(name)} is at the {'top' if upper else 'bottom'} of its range, "
            f"{show(end)}, so a wider range may do better"
        )


def _remarks(study: Study, found: CellStatus) -> Iterator[str]:
    if found.skipped:
        return
    cell = found.cell
    plan = study.dataset(cell.dataset)
    replicates = [record for status in found.splits for record in status.replicates]
    decisive = replicates or [status.best for status in found.splits if status.best]
    facts = [record.facts for record in decisive]
    if any(fact.get("threshold_lowered") for fact in facts):
        yield "t(+1) came out at or above t(−1), and was lowered below it"
    if any(fact.get("converged") == 0 for fact in facts):
        yield "The solver reached its limit of steps or iterations before the loss was stable"
    if any(fact.get("neighbour_pairs") == 0 for fact in facts):
        yield "No two rows were neighbours, so isometry had no effect"
    used = [fact[UNLABELLED_ROWS] for fact in facts if UNLABELLED_ROWS in fact]
    at_hand = max((fact.get(UNLABELLED_AT_HAND, 0) for fact in facts), default=0)
    if at_hand:
        yield (
            f"Training also used {max(used):,.0f} unlabelled rows, drawn at random from "
            f"{at_hand:,.0f}. A method's `unlabelled` sets how many"
        )
    elif any(used):
        yield f"Training also used {max(used):,.0f} unlabelled rows"
    elif used:
        yield "There is no unlabelled row to learn from, and `train_per_class` hides no label"
    dims = ((r.spec.settings.get("dim"), r.facts.get("embedding_dim")) for r in decisive)
    short = [got for asked, got in dims if isinstance(asked, int) and got and got < asked]
    if short:
        yield f"The method found fewer dimensions than dim, as few as {min(short):.0f}"
    if cell.fine_tunes and any(each.stress.needs == "numbers" for each in plan.stresses):
        yield "Stresses of features move its own tuned ones, whose scale may not be the others'"
    if SIZE in cell.searched and not cell.sweep:
        yield "train_per_class was searched, so methods may differ in size; a grid compares them"
    ended = found.state == "done" and cell.searched and not cell.sweep and study.options.replicates
    if ended and front_size(study) > 1 and not any(status.front for status in found.splits):
        yield "One trial was best in every target, so the front has no other point to replicate"
    for name in plan.extras:
        if gradient_free(found, name):
            yield (
                f"The gradients are absent or masked, so {name} fell back on decisions alone. Its "
                "figures may be far too high, and are not comparable with the others'"
            )
    missed = drift(found, plan.extras)
    if missed > 0.002:
        yield (
            "Models that were scored later did not repeat their clean accuracy, by up to "
            f"{100 * missed:.1f} points, as can happen on other hardware"
        )
    if mostly_tied(study, found):
        yield "Validation could not tell many of the best trials apart, so the earliest was chosen"
