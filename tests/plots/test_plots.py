import numpy as np
import pytest
import torch
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from sklearn.decomposition import PCA

from drtstudy import plots
from drtstudy.analysis.fronts import pareto
from drtstudy.display import palette
from drtstudy.learning.knn import Points
from drtstudy.plots import style
from drtstudy.reporting.figures import DatasetFigures
from drtstudy.study.defaults import METHODS
from drtstudy.trial.picture import picture
from tests.studies import only, run

LACKING = dict.fromkeys(["along", "dimension", "labels", "training_size"], "no grid of") | {
    "stress": "no stress",
    "chosen": "no repeated search",
}


def axes():
    return Figure().add_subplot()


@pytest.mark.parametrize("name", sorted({*plots.__all__} - {"NothingToPlot"}))
def test_a_plot_draws_on_the_axes_given_or_leaves_them_empty(finished, name):
    ax = axes()
    if name in LACKING:
        with pytest.raises(plots.NothingToPlot, match=LACKING[name]):
            getattr(plots, name)(finished, ax)
    else:
        assert getattr(plots, name)(finished, ax) is ax
    assert ax.has_data() == (name not in LACKING)
    assert bool(ax.get_title("left")) == (name not in LACKING)
    assert tuple(ax.figure.get_size_inches()) == tuple(Figure().get_size_inches())


def test_no_two_methods_of_a_default_study_share_a_colour():
    assert len({palette.colour(number) for number in range(len(METHODS))}) == len(METHODS) > 8


def test_a_method_has_one_colour_in_every_plot_and_no_other_has_it(finished):
    pairs = set()
    for plot in (plots.trade_off, plots.history, plots.roc, plots.setting, plots.sweep):
        key = plot(finished, axes()).get_legend()
        pairs |= {
            (t.get_text(), to_hex(h.get_color()))
            for t, h in zip(key.texts, key.legend_handles, strict=True)
        }
    assert (
        len(pairs) == len(dict(pairs)) == len({colour for _, colour in pairs}) == 6
    )  # and `front`


def test_a_reports_figure_cuts_nothing_off_and_its_legend_has_only_what_it_draws(finished):
    for wanted in DatasetFigures(finished, finished.view.plan(None)):
        figure = style.new_figure()
        try:
            wanted.draw(figure)
        except plots.NothingToPlot:
            continue
        figure.draw_without_rendering()
        inked = figure.get_tightbbox()
        assert (inked.min >= -0.01).all(), wanted.name
        assert (inked.max <= figure.get_size_inches() + 0.01).all(), wanted.name
        for ax in (ax for ax in figure.axes if ax.get_legend()):
            lines = [line for line in ax.lines if np.isfinite(line.get_xydata()).all(axis=1).any()]
            drawn = {to_hex(line.get_color()) for line in lines}
            listed = {to_hex(handle.get_color()) for handle in ax.get_legend().legend_handles}
            assert listed <= drawn, wanted.name


def test_plots_show_the_tables_numbers(finished):
    summary = finished.summary()
    line = plots.sweep(finished, axes(), measure="empirical_loss").lines[0]
    points = summary[summary.sweep == "curve"][["param_lambda", "test_empirical_loss"]]
    np.testing.assert_allclose(line.get_xydata(), points.astype(float))
    recall = plots.class_recall(finished, axes()).collections[0].get_array()
    expected = summary[summary.sweep.isna()].test_balanced_accuracy
    np.testing.assert_allclose(recall.mean(axis=0), 100 * expected)


def test_r_emp_is_never_drawn_across_thresholds_and_a_plane_holds_each_point(tmp_path):
    plane = {"from": "drt", "lambda": {"grid": [0.5, 1]}, "kappa": {"grid": [2, 4]}}
    sweeps = {"t": {"from": "drt", "t_pos_scale": {"grid": [0.5, 1]}}, "plane": plane}
    results = run(only("drt", sweeps=sweeps, search={"trials": 0}, replicates=1), tmp_path)
    assert plots.sweep(results, axes(), name="t").has_data()
    for plot, options in ((plots.sweep, {"measure": "empirical_loss"}), (plots.sweep_losses, {})):
        with pytest.raises(plots.NothingToPlot, match="keeps the thresholds"):
            plot(results, axes(), name="t", **options)
    table = results.summary().query("sweep == 'plane'")
    expected = table.pivot(index="param_kappa", columns="param_lambda", values="test_knn_accuracy")
    np.testing.assert_allclose(
        plots.setting_plane(results, axes()).collections[0].get_array(), 100 * expected
    )


def test_a_plane_over_the_training_size_holds_every_size(tmp_path):
    plane = {"from": "drt", "lambda": {"grid": [0.5, 1]}, "train_per_class": {"grid": [2, 3, 4]}}
    study = only("drt", sweeps={"plane": plane}, search={"trials": 0}, replicates=1)
    drawn = plots.setting_plane(run(study, tmp_path), axes(), x="train_per_class", y="lambda")
    assert np.isfinite(drawn.collections[0].get_array()).sum() == 6


def test_the_front_is_what_no_point_dominates():
    rng = np.random.default_rng(0)
    for _ in range(100):
        cost, gain = rng.integers(4, size=(2, 7))
        at_least = (cost <= cost[:, None]) & (gain >= gain[:, None])
        assert sorted(pareto(cost, gain)) == list(
            np.flatnonzero(~(at_least & ~at_least.T).any(axis=1))
        )


@pytest.mark.parametrize("dim", [1, 5, 50])
def test_the_picture_is_a_pca_of_the_training_rows_alone(dim):
    z = torch.randn(2, 20, dim, generator=torch.Generator().manual_seed(0)) * torch.arange(
        1, dim + 1
    )
    found = picture(*(Points(part, torch.arange(20), torch.arange(20)) for part in z), "euclidean")
    pca = PCA(min(dim, 2)).fit(z[0].double().numpy())
    expected = pca.transform(z[1].double().numpy())[found["picture_test_labels"]]
    np.testing.assert_allclose(abs(found["picture_test"][:, :dim]), abs(expected), atol=1e-3)
    assert found["picture_variance"][0] == pytest.approx(pca.explained_variance_ratio_.sum())
