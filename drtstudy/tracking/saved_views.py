"""Views for MLflow's interface, which by itself shows no score and no setting.

They are experiment tags, in the form in which that interface saves a view. One that exists is left
as it is, since a user may have changed it.
"""

import json
import re
import time
from collections.abc import Iterable
from typing import Any

from drtstudy.measures.base import Measure
from drtstudy.seeds import digest
from drtstudy.settings.forms import Range, listed_values
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell, cells_of
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.study.targets import is_stress, robustness_measure
from drtstudy.tracking import contents
from drtstudy.tracking.experiment import Experiment, set_tag
from drtstudy.tracking.uris import CELLS_VIEW, SEARCH_VIEW, VIEW_TAG

MOST_SETTINGS = 8


def save_views(experiment: Experiment, study: Study) -> None:
    views = {CELLS_VIEW: ("Cells", _cells(study))}
    client = experiment.client
    stored = client.get_experiment(experiment.id).tags
    stress = robustness_measure(study)
    first = json.loads(stored.get(VIEW_TAG + CELLS_VIEW, "{}")).get("state")
    if first and study.datasets[0].stresses and f"_{json.dumps(stress)[1:]}" not in first:
        # The stress came after that view, which stays.
        views[f"{CELLS_VIEW}-{digest(stress)}"] = (f"Cells under {stress}", _cells(study))
    searched = [cell for cell in cells_of(study) if cell.searched and not cell.sweep]
    for label in study.labels if study.search.trials else []:
        own = [cell for cell in searched if cell.method.label == label]
        if own:
            views[f"{SEARCH_VIEW}-{digest(label)}"] = (f"Search: {label}", _search(study, own))
    now = int(time.time() * 1000)
    tags = {
        VIEW_TAG + key: json.dumps({"name": name, "createdAt": now, "state": json.dumps(state)})
        for key, (name, state) in views.items()
    }
    tags["mlflow.experimentKind"] = "custom_model_development"  # else it opens on LLM traces
    for key in tags.keys() - stored.keys():
        set_tag(client, experiment.id, key, tags[key])


def _cells(study: Study) -> dict[str, Any]:
    pool = "test" if study.options.replicates else "val"
    metric = family_of(study).metric
    score = f"{pool}_{metric}"
    robust = robustness_measure(study)
    stressed = [f"{pool}_{robust}"] if robust else []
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
    columns = [*dict.fromkeys([f"val_{searched}", score, *ends, clean, *stressed])]
    longest = max(len(cell.name) for cell in cells)
    return _state(which, study.scored_by[searched], columns, axes, charts, longest)


def _search(study: Study, cells: list[Cell]) -> dict[str, Any]:
    """Of one method. Parallel coordinates drop a run that lacks an axis, so all must have each."""
    shared = [n for n in cells[0].searched if all(_always_has(cell, n) for cell in cells)]
    ranges = [name for name in shared if isinstance(cells[0].space[name], Range)]
    axes = [name for name in cells[0].axes if all(name in cell.axes for cell in cells)]
    settings = _short([*axes, *ranges, *shared])
    targets = [f"val_{name}" for name in dict.fromkeys(study.search.metric)]
    chart = {"type": "PARALLEL", "selectedParams": settings, "selectedMetrics": targets}
    own = f"tags.`{contents.METHOD_TAG}` = '{contents.method_id(cells[0])}'"
    label = cells[0].method.label
    if re.fullmatch(r"[\w-]+", label):  # older runs have only this tag
        own = f"tags.method = '{label}'"
    which = f"tags.phase = 'search' AND tags.state = 'complete' AND {own}"
    longest = max(len(f"{cell.name} split 0 search 00") for cell in cells)
    measure = study.scored_by[study.search.metric[0]]
    return _state(which, measure, targets, settings, [chart | {"showAllRuns": True}], longest)


def _always_has(cell: Cell, name: str) -> bool:
    if name not in cell.space:
        return False
    when = cell.method.conditions.get(name)
    if not when:
        return True
    other = str(when[0])
    return _always_has(cell, other) and all(v in when[1:] for v in listed_values(cell.space[other]))


def _short(names: Iterable[str]) -> list[str]:
    return list(short_names(dict.fromkeys(names)).values())[:MOST_SETTINGS]


def _state(
    which: str,
    metric: Measure,
    metrics: list[str],
    params: list[str],
    charts: list[dict[str, Any]],
    longest_name: int,
) -> dict[str, Any]:
    section = {"uuid": "drtstudy", "name": "Study", "display": True, "isReordered": False}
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
        "compareRunSections": [section | {"columns": len(charts)}],
        "compareRunCharts": [c | place | {"uuid": f"drtstudy-{n}"} for n, c in enumerate(charts)],
    }
