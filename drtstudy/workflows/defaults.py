"""The defaults of each data set of a study: those that it began with, or else what suits it."""

import dataclasses
from collections.abc import Iterator

from drtstudy.data.dataset import Dataset
from drtstudy.data.lottery import with_drawn_test
from drtstudy.data.split_dataset import SharedUnits
from drtstudy.datasets import LOADERS
from drtstudy.errors import InputError
from drtstudy.inputs.rows import Rows
from drtstudy.inputs.sources import as_dataset, load_source, read_rows
from drtstudy.inputs.tables.roles import names_a_subject
from drtstudy.inputs.unlabelled import with_unlabelled
from drtstudy.ledger.header import Header
from drtstudy.messages import quoted
from drtstudy.settings.data import DataOptions
from drtstudy.study.defaults import OF_THE_STUDY, Defaults
from drtstudy.study.plan import DatasetPlan
from drtstudy.workflows.dividing import divided
from drtstudy.workflows.recommendations import Situation, recommended
from drtstudy.workflows.request import Request
from drtstudy.workflows.stored_data import pinned
from drtstudy.workflows.template import as_dict
from drtstudy.workflows.versions import Earlier

FEW_FEATURES = 2  # beside free text, so few columns are taken to describe it


def defaults_of(
    request: Request, stored: Header | None, earlier: Earlier | None = None
) -> tuple[dict[str, Defaults], dict[str, Dataset]]:
    """By data set, in the study's order. It also gives the data that it had to read."""
    if stored:
        _check_same_goal(request, stored)
    kept = {name: facts.defaults for name, facts in stored.data.items()} if stored else {}
    unread = [plan for plan in request.study.datasets if plan.name not in kept]
    new = [situation_of(request, plan, earlier) for plan in unread]
    begun = next(iter(kept.values()), None)
    found = dict(kept)
    for situation in new:
        paragraphs = recommended(situation, new)
        own = as_dict(entry for paragraph in paragraphs for entry in paragraph)
        if begun:
            own = {key: value for key, value in own.items() if key not in OF_THE_STUDY}
            own |= {key: value for key, value in begun.items() if key in OF_THE_STUDY}
        found[situation.plan.name] = own
    defaults = {plan.name: found[plan.name] for plan in request.study.datasets}
    return defaults, {situation.plan.name: situation.data for situation in new}


def _check_same_goal(request: Request, stored: Header) -> None:
    before = stored.study.options.goal
    now = request.study.options.goal
    if now != before:
        raise InputError(
            f"{request.folder} holds this study with the goal {before}, but it is now {now}. The "
            "goal decides the pools, the methods and what is measured, so it cannot change. Write "
            f"`goal: {before}`, or choose a new folder with --out."
        )


def situation_of(request: Request, plan: DatasetPlan, earlier: Earlier | None = None) -> Situation:
    """Reads the data, and settles which of its columns hold the texts and the groups."""
    plan = pinned(plan, earlier.facts if earlier else None)
    options, base = plan.data, request.base
    if options.source in LOADERS:
        return Situation(load_source(options, base, request.objects), plan, request.study, {})
    rows = read_rows(options, base, request.objects)
    if text := text_column(rows, options):
        options = dataclasses.replace(options, text=text)
        rows = read_rows(options, base, request.objects)
    plan = dataclasses.replace(plan, data=options)
    grouped = next(_grouped(request, plan, rows), None)
    plan, own_rows, data = grouped or (plan, rows, as_dataset(rows, options, base))
    data = with_unlabelled(data, own_rows, plan.data, base, request.objects)
    if plan.data.test_on == "random" and not plan.data.by_class:
        data = with_drawn_test(data, rows.marked, earlier.trained_keys() if earlier else ())
    return Situation(data, plan, request.study, rows.roles)


def text_column(rows: Rows, options: DataOptions) -> str | None:
    """Its one column of free text, even if copies have made that look like a category."""
    texts = [name for name in rows.free_text if name not in (*options.categorical, *options.keep)]
    others = [name for name in rows.intake.names if name not in texts]
    if rows.intake.kind == "table" and len(texts) == 1 and len(others) <= FEW_FEATURES:
        return texts[0]
    return None


def _grouped(
    request: Request, plan: DatasetPlan, rows: Rows
) -> Iterator[tuple[DatasetPlan, Rows, Dataset]]:
    """By each likely column that leaves something to hold out."""
    study, base = request.study, request.base
    for name in rows.likely_groups if rows.groups is None else ():
        options = dataclasses.replace(plan.data, group=name)
        try:
            grouped = read_rows(options, base, request.objects)
            data = _with_note(grouped, options, request)
            plain = dataclasses.replace(options, duplicates="independent")  # which is quicker
            divided(data, dataclasses.replace(plan, data=plain), base, study.measures, 0)
        except SharedUnits as error:
            if names_a_subject(name) and not options.by_class:
                raise InputError(
                    f"{error} Its groups are the values of {quoted(name)}. If rows that share one "
                    "may test each other, list that column under data.ignore."
                ) from None
        except InputError:  # too few of its values to fill the pools
            pass
        else:
            yield dataclasses.replace(plan, data=options), grouped, data


def _with_note(rows: Rows, options: DataOptions, request: Request) -> Dataset:
    note = f"{quoted(str(options.group))} is taken as data.group, since rows share it."
    rows = dataclasses.replace(rows, notes=[note, *rows.notes])
    return as_dataset(rows, options, request.base)
