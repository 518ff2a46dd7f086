"""Views for MLflow's interface, which by itself shows no score and no setting.

They are experiment tags, in the form in which that interface saves a view. One that exists is left
as it is, since a user may have changed it.
"""

import json
import re
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from drtstudy.measures.base import Measure
from drtstudy.seeds import digest
from drtstudy.settings.forms import Range
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import cells_of
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.study.targets import is_stress, own_accuracy, robustness_measure

if TYPE_CHECKING:
    from drtstudy.tracking.experiment import Experiment

CELLS_VIEW = "drtstudy-cells"
VIEW_TAG = "mlflow.sharedViewState."
MOST_SETTINGS = 8


def save_views(experiment: "Experiment", study: Study) -> None:
    views = {CELLS_VIEW: ("Cells", _cells(study))}
    client = experiment.client
    stored, stress = client.get_experiment(experiment.id).tags, robustness_measure(study)
    first = json.loads(stored.get(VIEW_TAG + CELLS_VIEW, "{}")).get("state")
    if first and study.datasets[0].stresses and f"_{json.dumps(stress)[1:]}" not in first:
        # The stress came after that view, which stays.
        views[f"{CELLS_VIEW}-{digest(stress)}"] = (f"Cells under {stress}", _cells(study))
    if (search := _search(study)) is not None:
        views["drtstudy-search"] = ("Search trials", search)
    now = int(time.time() * 1000)
    tags = {
        VIEW_TAG + key: json.dumps({"name": name, "createdAt": now, "state": json.dumps(state)})
        for key, (name, state) in views.items()
    }
    tags["mlflow.experimentKind"] = "custom_model_development"  # else it opens on LLM traces
    for key in tags.keys() - stored.keys():
        client.set_experiment_tag(experiment.id, key, tags[key])


def _cells(study: Study) -> dict[str, Any]:
    pool, metric = "test" if study.options.replicates else "val", family_of(study).metric
    score, noisy = f"{pool}_{metric}", f"{pool}_{robustness_measure(study)}"
    clean = f"{pool}_{own_accuracy(study)}" if is_stress(study, metric) else score
    cells = [cell for cell in cells_of(study) if not cell.sweep]
    axes = _short(axis for cell in cells for axis in cell.axes)
    charts: list[dict[str, Any]] = [
        {"type": "BAR", "metricKey": score},
        {
            "type": "SCATTER",
            "xaxis": {"key": noisy, "type": "METRIC"},
            "yaxis": {"key": clean, "type": "METRIC"},
        },
    ]
    ends = [f"{score}_ci_low", f"{score}_ci_high"] if study.options.replicates else []
    which, searched = "tags.phase = 'cell' AND tags.kind = 'method'", study.search.metric[0]
    # Sorted by validation, so that the top row is no test winner.
    columns = [*dict.fromkeys([f"val_{searched}", score, *ends, clean, noisy])]
    return _state(which, study.scored_by[searched], columns, axes, charts)


def _search(study: Study) -> dict[str, Any] | None:
    """Of one cell, since parallel coordinates drop a run that lacks an axis."""
    cell = next((c for c in cells_of(study) if c.searched and not c.sweep), None)
    if cell is None or not study.search.trials:
        return None
    always = [name for name in cell.searched if isinstance(cell.space[name], Range)]
    settings, metric = _short(always or cell.searched), study.search.metric[0]
    targets = [f"val_{name}" for name in study.search.metric]
    chart = {"type": "PARALLEL", "selectedParams": settings, "selectedMetrics": targets}
    plain = re.fullmatch(r"[\w =.:-]+", cell.name)  # a name is easier to edit, but may need quoting
    own = f"tags.cell = '{cell.name}'" if plain else f"tags.`drtstudy.cell` = '{cell.id}'"
    which = f"tags.phase = 'search' AND {own}"
    which += " AND tags.state = 'complete'" if study.search.prune else ""
    return _state(
        which, study.scored_by[metric], targets, settings, [chart | {"showAllRuns": True}]
    )


def _short(names: Iterable[str]) -> list[str]:
    return list(short_names(dict.fromkeys(names)).values())[:MOST_SETTINGS]


def _state(
    which: str, metric: Measure, metrics: list[str], params: list[str], charts: list[dict[str, Any]]
) -> dict[str, Any]:
    section = {"uuid": "drtstudy", "name": "Study", "display": True, "isReordered": False}
    place = {"metricSectionId": "drtstudy", "runsCountToCompare": 100}
    return {
        "searchFilter": which,
        "orderByKey": f"metrics.`{metrics[0]}`",
        "orderByAsc": metric.sign < 0,
        "selectedColumns": [f"metrics.`{name}`" for name in metrics]
        + [f"params.`{name}`" for name in params],
        "columnWidths": {f"metrics.`{name}`": 40 + 7 * len(name) for name in metrics},
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [section | {"columns": len(charts)}],
        "compareRunCharts": [c | place | {"uuid": f"drtstudy-{n}"} for n, c in enumerate(charts)],
    }
