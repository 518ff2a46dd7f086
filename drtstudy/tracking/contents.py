"""What the runs of trials and cells hold: their names, params, tags and metrics."""

from mlflow.entities import Metric

from drtstudy.display.palette import colour_for_any_theme
from drtstudy.ledger.header import Header
from drtstudy.ledger.records import GPU_WARNING, PACKS, Record
from drtstudy.ledger.status import CellStatus
from drtstudy.seeds import digest
from drtstudy.settings.forms import Values, show
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.study.targets import robustness_measure

VIEW_TAG = "drtstudy.view"  # marks the runs that the view of the cells lists
METHOD_TAG = "drtstudy.method"  # a filter cannot quote every label
DESCRIPTION_TAG = "mlflow.note.content"
_PLACE = ("device", "threads", "host", "process", "reserved", "gpu", PACKS, GPU_WARNING)


def method_id(cell: Cell) -> str:
    return digest(cell.method.label)


def cell_tags(header: Header, cell: Cell) -> dict[str, str]:
    """Its trials have them too."""
    return {
        "drtstudy.folder": header.id,
        "drtstudy.cell": cell.id,
        METHOD_TAG: method_id(cell),
        "dataset": cell.dataset,
        "data_fingerprint": header.data[cell.dataset].fingerprint,
        "study_seed": str(header.study.options.seed),
        "method": cell.method.label,
        "cell": cell.name,
        "kind": "sweep" if cell.sweep else "method",
        "mlflow.runColor": colour_for_any_theme(header.study.labels.index(cell.method.label)),
    }


def params(cell: Cell, settings: Values) -> dict[str, str]:
    identity = {"method": cell.method.label, "objective": cell.method.objective}
    own = shown(settings | cell.implied).items()
    return identity | {f"param_{name}" if name in identity else name: text for name, text in own}


def shown(settings: Values) -> dict[str, str]:
    return {short: show(settings[name]) for name, short in short_names(settings).items()}


def cell_params(status: CellStatus) -> dict[str, str]:
    """With what its first search chose, which is what `export` takes.

    MLflow compares runs by their first three params that differ, and sorts capitals first.
    """
    cell = status.cell
    first = status.splits[0].chosen if status.splits else None
    chosen = {name: value for name, value in (first or {}).items() if name not in cell.fixed}
    return params(cell, cell.fixed) | {f"Chosen.{k}": v for k, v in shown(chosen).items()}


def trial_name(header: Header, cell: Cell, record: Record) -> str:
    spec = record.spec
    split = f" split {spec.split}" if header.data[cell.dataset].pools[1:] else ""
    repeat = f" repeat {spec.repeat}" if spec.repeat else ""
    return f"{cell.name}{split}{repeat} {spec.phase} {spec.number}"


def trial_tags(record: Record) -> dict[str, str]:
    spec = record.spec
    tags = {
        "drtstudy.record": record.id,
        "drtstudy.trial": spec.key,
        "phase": spec.phase,
        "split": str(spec.split),
        "seed": str(spec.seed),
        "state": record.state,
    }
    if spec.phase == "search":
        tags["repeat"] = str(spec.repeat)
    for name, value in record.environment.items():
        tags[name if name in _PLACE else f"version.{name}"] = value
    if record.cause:
        tags["cause"] = record.cause[:5000]
    return tags


def end_of(record: Record) -> int:
    return int((record.started + record.seconds) * 1000)


def trial_metrics(study: Study, record: Record) -> list[Metric]:
    time = end_of(record)
    numbers = record.measures | record.facts | {"seconds": record.seconds}
    metrics = [Metric(key, value, time, 0) for key, value in numbers.items()]
    curves = {f"loss_{name}": values for name, values in record.losses.items()}
    if curves:
        curves["loss"] = [sum(at) for at in zip(*curves.values(), strict=True)]
    for key, values in curves.items():
        steps = zip(record.steps, values, strict=True)
        metrics += [Metric(key, value, time, step) for step, value in steps]
    target = f"rung_{study.search.metric[0]}"
    for share, score in zip(record.spec.rungs, record.checks, strict=False):
        if score is not None:
            metrics.append(Metric(target, score, time, round(100 * share)))
    return metrics


def model_measures(study: Study, dataset: str) -> set[str]:
    """Those that a logged model has. Its run has them all."""
    names = [*study.search.metric, family_of(study).metric, "accuracy"]
    names += filter(None, [robustness_measure(study, dataset)])
    return {f"{pool}_{name}" for pool in ("val", "test") for name in names}
