"""What a reader needs to know to trust a study or to repeat it."""

from collections import Counter
from datetime import UTC, datetime

import drtstudy
from drtstudy.analysis.view import StudyView
from drtstudy.display.formatting import enumerated, title
from drtstudy.settings.forms import show

_LIBRARIES = ("drtstudy", "python", "torch", "numpy", "scikit-learn", "ray", "optuna", "mlflow")


def provenance(view: StudyView) -> dict[str, str]:
    study = view.study
    header = view.header
    records = view.records

    def used(name: str) -> str:
        return enumerated(view.used(name))

    phases = Counter(record.spec.phase for record in records)
    failed = sum(record.state == "failed" for record in records)
    times = sorted(t for r in records for t in (r.started, r.started + r.seconds))
    ends = [f"{datetime.fromtimestamp(t, UTC):%Y-%m-%d %H:%M}" for t in times[:1] + times[-1:]]
    search = study.search
    targets = enumerated([title(view.declared[name]) for name in search.metric])
    found = {
        "Trials": f"{enumerated([f'{n:,} {phase}' for phase, n in phases.items()]) or 'none'}; "
        f"{failed:,} failed; {sum(record.seconds for record in records):,.0f} s of trial time",
        "When": " to ".join(ends) + " UTC" if ends else "",
        "Search": f"Optuna's TPE for validation {targets}: "
        f"{search.trials:,} trials per cell and split, in batches of {search.batch}"
        + f", repeated {study.repeats} times" * (study.repeats > 1)
        + (f", pruned at {show(search.prune_at)} of the steps" if search.prune else "")
        if phases["search"]
        else "",
        "Seed": str(study.options.seed),
    }
    for plan in study.datasets:
        key = f"Data: {plan.name}" if view.several_datasets else "Data"
        found[key] = (
            f"{plan.data.source}, with the fingerprint {header.data[plan.name].fingerprint}"
        )
    plug_ins = sorted({name for method in study.datasets[0].methods for name in method.code})
    plug_ins += dict.fromkeys(e.kind for p in study.datasets for e in p.extras.values() if e.code)
    found |= {
        "Plug-ins": ", ".join(plug_ins),
        "Versions": ", ".join(f"{name} {used(name)}" for name in _LIBRARIES if used(name)),
        "Device": used("device") and f"{used('device')}, threads per trial: {used('threads')}",
        "Hosts": used("host"),
        "Changes after test scores existed": "; ".join(header.changes_after_test) or "none",
        "MLflow": f"experiment {view.header.experiment} in "
        + (study.tracking.uri or "the study folder"),
        "Folder id": header.id,
        "Report written by": f"drtstudy {drtstudy.__version__}",
    }
    return {name: text for name, text in found.items() if text}
