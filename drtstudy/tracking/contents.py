"""What the runs of trials and cells hold: their names, params, tags and metrics."""

from mlflow.entities import Metric

from drtstudy.ledger.header import Header
from drtstudy.ledger.records import GPU_WARNING, PACKS, Record
from drtstudy.seeds import digest
from drtstudy.settings.forms import Values, show
from drtstudy.study.catalogue import short_names
from drtstudy.study.cells import Cell
from drtstudy.study.family import family_of
from drtstudy.study.plan import Study
from drtstudy.study.targets import robustness_measure

VIEW_TAG = "drtstudy.view"  # names the saved view that lists a run
METHOD_TAG = "drtstudy.method"  # a filter cannot quote every label
DESCRIPTION_TAG = "mlflow.note.content"
_PLACE = ("device", "threads", "host", "process", "reserved", "gpu", PACKS, GPU_WARNING)


def method_id(cell: Cell) -> str:
    return digest(cell.method.label)


def metric_name(measure: str) -> str:
    """MLflow titles a chart with what follows the last slash, which for a stress is its size."""
    return measure.replace("/", "_")


def named(numbers: dict[str, float]) -> dict[str, float]:
    return {metric_name(name): value for name, value in numbers.items()}


def headline(study: Study) -> str:
    """The score that the cells are shown by."""
    pool = "test" if study.options.replicates else "val"
    return f"{pool}_{family_of(study).metric}"


def cell_tags(header: Header, cell: Cell, colour: str) -> dict[str, str]:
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
        "mlflow.runColor": colour,
    }


def params(cell: Cell, settings: Values) -> dict[str, str]:
    identity = {"method": cell.method.label, "objective": cell.method.objective}
    own = shown(settings | cell.implied).items()
    return identity | {f"param_{name}" if name in identity else name: text for name, text in own}


def shown(settings: Values) -> dict[str, str]:
    return {short: show(settings[name]) for name, short in short_names(settings).items()}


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
    numbers = named(record.measures | record.facts) | {"seconds": record.seconds}
    metrics = [Metric(key, value, time, 0) for key, value in numbers.items()]
    curves = {f"loss_{name}": values for name, values in record.losses.items()}
    if curves:
        curves["loss"] = [sum(at) for at in zip(*curves.values(), strict=True)]
    for name, values in curves.items():
        key = f"training/{metric_name(name)}"  # a section of their own, which MLflow puts first
        steps = zip(record.steps, values, strict=True)
        metrics += [Metric(key, value, time, step) for step, value in steps]
    target = metric_name(f"rung_{study.search.metric[0]}")
    for share, score in zip(record.spec.rungs, record.checks, strict=False):
        if score is not None:
            metrics.append(Metric(target, score, time, round(100 * share)))
    return metrics


def model_measures(study: Study, dataset: str) -> set[str]:
    """Those that a logged model has. Its run has them all."""
    names = [*study.search.metric, family_of(study).metric, "accuracy"]
    names += filter(None, [robustness_measure(study, dataset)])
    return {metric_name(f"{pool}_{name}") for pool in ("val", "test") for name in names}
