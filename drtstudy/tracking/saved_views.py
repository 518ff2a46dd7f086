"""Views for MLflow's interface, which by itself shows no score and no setting.

They are experiment tags, in the form in which that interface saves a view. They follow the study
as it changes, except for one that a user has saved over.
"""

import json
import re
import time
from collections.abc import Iterable
from typing import Any

from drtstudy.ledger.header import Header
from drtstudy.measures.base import Measure
from drtstudy.methods import method_class
from drtstudy.seeds import digest
from drtstudy.settings.forms import Range, listed_values, show
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell, cells_of
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.study.targets import is_stress, robustness_measure
from drtstudy.tracking import contents, search_tables
from drtstudy.tracking.cell_params import is_number
from drtstudy.tracking.experiment import Experiment, set_tag
from drtstudy.tracking.uris import CELLS_VIEW, REPORT_VIEW, SEARCH_VIEW, VIEW_TAG

KIND_TAG = "mlflow.experimentKind"


def save_views(experiment: Experiment, header: Header) -> None:
    study = header.study
    views = {CELLS_VIEW: ("Cells", _cells(study)), REPORT_VIEW: ("Report", _report())}
    has_search_runs = study.search.trials and not search_tables.is_large(header)
    searched = [cell for cell in cells_of(study) if cell.searched and not cell.sweep]
    for label in study.labels if has_search_runs else []:
        own = [cell for cell in searched if cell.method.label == label]
        if own:
            views[f"{SEARCH_VIEW}-{digest(label)}"] = (f"Search: {label}", _search(study, own))
    client = experiment.client
    stored = client.get_experiment(experiment.id).tags
    now = int(time.time() * 1000)
    for key, (name, state) in views.items():
        view = {"name": name, "createdAt": now, "state": json.dumps(state)}
        if _replaces(view, stored.get(VIEW_TAG + key)):
            set_tag(client, experiment.id, VIEW_TAG + key, json.dumps(view))
    if KIND_TAG not in stored:  # else it opens on the traces of language models
        set_tag(client, experiment.id, KIND_TAG, "custom_model_development")


def _replaces(view: dict[str, Any], stored: str | None) -> bool:
    """MLflow's interface adds `updatedAt` to a view that it saves."""
    if stored is None:
        return True
    earlier = json.loads(stored)
    return "updatedAt" not in earlier and earlier.get("state") != view["state"]


def _report() -> dict[str, Any]:
    """Not among the cells, where Compare would invent a score for it."""
    return {"searchFilter": "tags.phase = 'study'", "selectedColumns": []}


def _cells(study: Study) -> dict[str, Any]:
    pool = "test" if study.options.replicates else "val"
    metric = family_of(study).metric
    score = contents.metric_name(contents.headline(study))
    robust = robustness_measure(study)
    stressed = [contents.metric_name(f"{pool}_{robust}")] if robust else []
    clean = f"{pool}_accuracy" if is_stress(study, metric) else score
    cells = [cell for cell in cells_of(study) if not cell.sweep]
    axes = _short(axis for cell in cells for axis in cell.axes)
    charts: list[dict[str, Any]] = [{"type": "BAR", "metricKey": score}]
    charts += [
        {
            "type": "SCATTER",
            "xaxis": {"key": key, "type": "METRIC"},
            "yaxis": {"key": clean, "type": "METRIC"},
        }
        for key in stressed
    ]
    ends = [f"{score}_ci_low", f"{score}_ci_high"] if study.options.replicates else []
    which = f"tags.`{contents.VIEW_TAG}` = 'cells'"
    searched = study.search.metric[0]
    # Sorted by validation, so that the top row is no test winner.
    validated = contents.metric_name(f"val_{searched}")
    columns = [*dict.fromkeys([validated, score, *ends, clean, *stressed])]
    longest = max(len(cell.name) for cell in cells)
    return _state(which, study.scored_by[searched], columns, axes, charts, "Study", longest)


def _search(study: Study, cells: list[Cell]) -> dict[str, Any]:
    """Of one method. Its own settings come before those of training and evaluation."""
    axes = [*dict.fromkeys(name for cell in cells for name in cell.axes)]
    of_method = method_class(cells[0].method.objective).own_settings()
    searched = [name for cell in cells for name in cell.searched]
    names = short_names(dict.fromkeys([*axes, *sorted(searched, key=lambda n: n not in of_method)]))
    drawn = [short for name, short in names.items() if _can_be_drawn(cells, name)]
    undrawn = [short for short in names.values() if short not in drawn]
    title = f"Only the table shows {', '.join(undrawn)}" if undrawn else "Settings and score"
    targets = [contents.metric_name(f"val_{name}") for name in dict.fromkeys(study.search.metric)]
    chart = {"type": "PARALLEL", "selectedParams": drawn, "selectedMetrics": targets}
    own = f"tags.`{contents.METHOD_TAG}` = '{contents.method_id(cells[0])}'"
    label = cells[0].method.label
    if re.fullmatch(r"[\w-]+", label):  # older runs have only this tag
        own = f"tags.method = '{label}'"
    which = f"tags.phase = 'search' AND tags.state = 'complete' AND {own}"
    longest = max(len(f"{cell.name} split 0 search 00") for cell in cells)
    measure = study.scored_by[study.search.metric[0]]
    charts = [chart | {"showAllRuns": True}]
    return _state(which, measure, targets, [*names.values()], charts, title, longest)


def _can_be_drawn(cells: list[Cell], name: str) -> bool:
    """Parallel coordinates drop runs where an axis is missing, or mixes numbers with words."""
    if not all(_always_has(cell, name) for cell in cells):
        return False
    numeric = set()
    for form in (cell.space[name] for cell in cells):
        if isinstance(form, Range):
            numeric.add(True)
        else:
            numeric |= {is_number(show(value)) for value in listed_values(form)}
    return len(numeric) == 1


def _always_has(cell: Cell, name: str) -> bool:
    if name not in cell.space:
        return False
    when = cell.method.conditions.get(name)
    if not when:
        return True
    other = str(when[0])
    return _always_has(cell, other) and all(v in when[1:] for v in listed_values(cell.space[other]))


def _short(names: Iterable[str]) -> list[str]:
    return list(short_names(dict.fromkeys(names)).values())


def _state(
    which: str,
    metric: Measure,
    metrics: list[str],
    params: list[str],
    charts: list[dict[str, Any]],
    title: str,
    longest_name: int,
) -> dict[str, Any]:
    section = {"uuid": "drtstudy", "name": title, "display": True, "isReordered": False}
    # MLflow fills a section of this name with a chart of each metric, but does not create it.
    others = {"uuid": "drtstudy-metrics", "name": "Model metrics", "display": False}
    place = {"metricSectionId": "drtstudy", "runsCountToCompare": 100}
    columns = {f"metrics.`{name}`": name for name in metrics}
    columns |= {f"params.`{name}`": name for name in params}
    widths = {"attributes.`Run Name`": min(110 + 7 * longest_name, 600)}
    widths |= {column: 70 + 7 * len(name) for column, name in columns.items()}
    return {
        "searchFilter": which,
        "orderByKey": f"metrics.`{metrics[0]}`",
        "orderByAsc": metric.sign < 0,
        "selectedColumns": [*columns],
        "columnOrder": [*widths],  # a width counts only for a column that is listed here
        "columnWidths": widths,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [section | {"columns": len(charts), "cardHeight": 460}, others],
        "compareRunCharts": [c | place | {"uuid": f"drtstudy-{n}"} for n, c in enumerate(charts)],
    }
