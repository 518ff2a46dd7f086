"""Boils a study's folder down to the few small files that docs/results/ keeps of it."""

import json
import platform
import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from result_text import FOLDER
from scipy import stats

import drtstudy
from drtstudy import plots
from drtstudy.analysis.comparisons import paired
from drtstudy.analysis.paired import ALPHA, holm
from drtstudy.analysis.picks import pick
from drtstudy.methods import method_class
from drtstudy.reporting.figures import Wanted, drawing
from drtstudy.results import Results

LOSSES = ("test_empirical_loss", "test_generalization_error")
_KEPT = (
    r"^(dataset|method|cell|sweep|train_per_class|splits|replicates|failed|param_.*"
    r"|(val|test)_(knn|head|verification|balanced)_accuracy.*|test_(roc_auc.*|isometry_distortion)"
    r"|(val|test)_accuracy.*|test_(map_at_r|calibration_error|episode_accuracy|open_set_rate).*"
    r"|test_(empirical_loss|generalization_error).*|test_\w+/.*)$"
)


def collect(folder: Path) -> None:
    """Run it on the machine that ran the study, whose processor it records."""
    results = drtstudy.load(folder)
    if not results.complete:
        raise SystemExit(f"{folder} is not finished.")
    name = results.view.study.options.name
    FOLDER.mkdir(exist_ok=True)
    cells = results.summary().filter(regex=_KEPT).set_index("cell")
    for more in (_over_replicates(results), _over_folds(results), _typical_settings(results)):
        cells = cells.combine_first(more).reindex(cells.index)
    cells.to_csv(FOLDER / f"{name}.csv", float_format="%.5g")
    compared = {"compared": results.compare()}
    if results.view.robustness(None) not in (None, results.view.family.metric):
        compared["stress"] = results.compare(metric=results.view.robustness(None))
    if name == "regularisers":
        compared["added"] = _isometry_added(results)
    if name == "uci-classifiers":
        compared = {"picks": _picks(results)}
    for ending, table in compared.items():
        if len(table):
            table.to_csv(FOLDER / f"{name}-{ending}.csv", index=False, float_format="%.5g")
    (FOLDER / f"{name}.json").write_text(json.dumps(_about(results), indent=1) + "\n")
    if name == "quickstart":
        _draw_for_the_readme(results)


def _draw_for_the_readme(results: Results) -> None:
    def draw(figure: Figure) -> None:
        plots.trade_off(results, figure.add_subplot())

    with drawing():
        drawn = Wanted("", "quickstart", "", draw).render({"png"})
    (FOLDER / "quickstart.png").write_bytes(drawn.files["png"])


def _over_replicates(results: Results) -> pd.DataFrame:
    """In one split the paper's two losses have no interval. These hold the test rows fixed."""
    losses = results.trials.groupby("cell")[[n for n in LOSSES if n in results.trials]]
    mean, half = losses.mean(), losses.sem() * stats.t.ppf(0.975, losses.count() - 1)
    return (mean - half).add_suffix("_ci_low").join((mean + half).add_suffix("_ci_high"))


def _over_folds(results: Results) -> pd.DataFrame:
    """The plain standard error over the splits, which is how LFW's results are given."""
    scores = results.trials.reindex(columns=["cell", "split", "test_verification_accuracy"])
    by_split = scores.groupby(["cell", "split"]).mean()
    return by_split.groupby("cell").sem().add_suffix("_se").dropna(axis=1, how="all")


def _typical_settings(results: Results) -> pd.DataFrame:
    """Where splits chose differently: the median number, or the commonest word."""

    def typical(values: pd.Series) -> object:
        if (values := values.dropna()).empty:
            return None
        numbers = pd.api.types.is_float_dtype(values) or pd.api.types.is_integer_dtype(values)
        return values.quantile(interpolation="lower") if numbers else values.value_counts().idxmax()

    replicates = results.trials.query("phase == 'replicate'")
    return replicates.filter(regex="^(cell|param_.*)$").groupby("cell").agg(typical)


def _isometry_added(results: Results) -> pd.DataFrame:
    """Each arm with isometry against the same arm without, as one family of tests."""
    arms = (label for label in results.view.study.labels if label.endswith("isometry"))
    parts = [results.compare(arm.rpartition("-")[0] or "none", arm) for arm in arms]
    family = pd.concat(parts, ignore_index=True)
    family["p_adjusted"] = holm(family.p_value.to_numpy())
    family.loc[family.p_adjusted >= ALPHA, "conclusion"] = "unclear"
    return family


def _picks(results: Results) -> pd.DataFrame:
    """Validation's pick against the classifier with the best test score, chosen with hindsight."""
    view, rows = results.view, []
    for plan in view.study.datasets:
        cells, chosen = view.scored(plan.name), pick(view, plan.name)
        classifiers = (c for c in cells if method_class(c.cell.method.objective).classifies)
        best = max(classifiers, key=lambda cell: view.score(cell, "accuracy").mean)
        gap = paired(view.ledger, chosen, best, "accuracy").difference
        named = chosen.cell.name, best.cell.name
        rows.append([plan.name, *named, gap.mean, gap.low, gap.high, gap.p])
    columns = ["dataset", "cell", "baseline_cell", "difference", "ci_low", "ci_high", "p_value"]
    return pd.DataFrame(rows, columns=columns)


def _about(results: Results) -> dict[str, object]:
    counted = (record for cell in results.view.cells for record in cell.records)
    records = sorted(counted, key=lambda record: record.started)
    busy = until = 0.0  # the time in which any trial ran, so that a pause does not count
    for record in records:
        end = record.started + record.seconds
        busy, until = busy + max(0, end - max(until, record.started)), max(until, end)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return {
        "trials": len(records),
        "minutes": round(busy / 60, 1),
        "cores": round(sum(record.seconds for record in records) / busy),
        "processor": named[1] if named else platform.machine(),
    }
