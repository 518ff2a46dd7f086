"""A search with two targets: its replicated front, its plots and its report."""

import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import drtstudy
from drtstudy import plots
from tests.studies import only, run

TARGETS = ["val_knn_accuracy", "val_noise/3"]
STUDY = only(
    "drt",
    "raw",
    stress={"noise": [1, 3], "attack": {"size": [0.1, 0.2], "rows": 10}},
    search={"trials": 16, "startup": 16, "metric": ["knn_accuracy", "noise/3"], "front": 3},
    sweeps={"curve": {"from": "drt", "kappa": {"grid": [2, 4]}}},
    measures={"pairs": 100, "rows": 50},
)
pytestmark = pytest.mark.xdist_group("fronts")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(STUDY, tmp_path_factory.mktemp("fronts"))


def axes():
    return Figure().add_subplot()


def test_the_replicated_points_are_undominated_on_validation_and_include_the_chosen(results):
    search, points = results.trials.query("phase == 'search'"), results.fronts()
    assert len(points) > 1
    for lr in points.param_lr:
        (own,) = search[search.param_lr == lr][TARGETS].to_numpy()
        assert not (
            (search[TARGETS] >= own).all(axis=1) & (search[TARGETS] > own).any(axis=1)
        ).any()
    (chosen,) = points[points.chosen].itertuples()
    assert chosen.test_knn_accuracy == results.summary().test_knn_accuracy[0]
    assert (results.trials.phase == "front").sum() == 2 * (len(points) - 1)


def test_a_point_of_the_front_is_fitted_again_to_the_same_model(results):
    point, data = results.fronts().query("not chosen").iloc[0], drtstudy.load_data(results)
    rows = results.predictions("drt").row
    truth = np.array(data.classes)[data.labels[rows]]
    models = (results.model("drt", number, point=point.point) for number in range(2))
    right = [model.predict(data.x[rows]).astype(str) == truth for model in models]
    assert np.mean(right) == pytest.approx(point.test_knn_accuracy)


def test_the_plane_and_the_curves_show_the_tables_numbers(results):
    def drawn(ax, x, y):
        wanted = np.column_stack([x, y]).astype(float)
        lines = (line.get_xydata() for line in ax.lines)
        return any(xy.shape == wanted.shape and np.allclose(xy, wanted) for xy in lines)

    cells, plane = results.summary(), plots.trade_off(results, axes(), sweeps=True)
    for path in (results.fronts(), cells[cells.sweep == "curve"]):
        assert drawn(plane, 100 * path["test_noise/3"], 100 * path.test_knn_accuracy)
    curve = cells.loc[0, ["test_knn_accuracy", "test_noise/1", "test_noise/3"]]
    assert drawn(plots.stress(results, axes()), [0, 1, 3], 100 * curve)
    attacked = results.outcomes("raw", "attack/0.1").index
    start = results.outcomes("raw", "knn_accuracy").loc[attacked].mean(axis=None)
    curve = [start, *cells.set_index("cell").loc["raw", ["test_attack/0.1", "test_attack/0.2"]]]
    assert drawn(plots.stress(results, axes(), name="attack"), [0, 0.1, 0.2], 100 * np.array(curve))


def test_the_plane_says_in_words_what_its_stress_does(results):
    label = plots.trade_off(results, axes(), cost="attack/0.2").get_xlabel()
    assert " ".join(label.split()) == (
        "test accuracy (%) under an attack that moves each row by up to 20% of "
        "the usual distance between nearest rows"
    )


def test_the_report_leads_with_the_trade_off_and_shows_each_setting_under_stress(results):
    page = drtstudy.write_report(results).read_text()
    assert re.findall(r'<section id="(\w+)', page)[:3] == ["robustness", "stresses", "results"]
    figures = [path.stem for path in results.folder.glob("report-files/figures/*")]
    for setting in ("lambda", "kappa", "t_init"):
        assert setting in figures
        assert any(re.fullmatch(rf"{setting}-noise.3", name) for name in figures)


def test_the_verdict_says_when_the_accurate_pick_is_not_the_robust_one(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    exact_but_tiny, rough = y / 10 + rng.normal(0, 0.01, 600), 90 * y + rng.normal(0, 30, 600)
    np.savez(tmp_path / "a.npz", X=np.column_stack([exact_but_tiny, rough]), y=y)
    study = only({"lda": {"shrinkage": 0}}, "raw", data=str(tmp_path / "a.npz"), dim=1)
    noise = {"noise": {"size": 2, "unit": "input"}}
    more = {"preprocess": {"scale": "none"}, "replicates": 6, "stress": noise}
    results = run(study | more, tmp_path / "out")
    cells = results.summary().set_index("cell")
    assert [cells[name].idxmax() for name in ("val_knn_accuracy", "val_noise/2")] == ["lda", "raw"]
    assert "lda scores highest without stress, but raw under noise/2" in results.verdict
    (gap,) = results.compare(metric="noise/2").itertuples()
    assert f"raw differs from lda by {100 * gap.difference:+.1f} points" in results.verdict
    assert gap.conclusion == "better"
    assert "Without the stress, the difference is -" in results.verdict
