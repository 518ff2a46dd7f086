"""What each stress does to the inputs, and that a study scores what it says."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from torch.autograd.functional import jacobian

import drtstudy
from drtstudy.data.dataset import from_arrays
from drtstudy.data.input_space import input_space
from drtstudy.measures.stresses import STRESSES
from tests.own_data import birds, read
from tests.studies import only, plain, run, run_in_memory

RNG = np.random.default_rng(0)
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 12, 12)).astype(np.uint8)


def space_of(data):
    return input_space(data, np.arange(len(data.x)), 0)


def changed(kind, size, x, space, **settings):
    rows = np.array(x, dtype=float).reshape(-1, *space.shape)
    stress = STRESSES[kind](size=[size], **settings)
    return stress.changed(rows, size, np.random.default_rng(0), space).reshape(np.shape(x))


@pytest.fixture(scope="module")
def images():
    return space_of(from_arrays(PIXELS, np.arange(40) % 2))


@pytest.fixture
def table(tmp_path):
    birds().to_csv(tmp_path / "birds.csv", index=False)
    return read(tmp_path / "birds.csv")


def test_the_neighbour_unit_is_the_median_distance_to_the_nearest_row(images):
    nearest = NearestNeighbors(n_neighbors=1).fit(PIXELS.reshape(40, -1) / 255).kneighbors()[0]
    assert images.neighbour["l2"] == pytest.approx(np.median(nearest))
    for unit, length in (("neighbour", np.median(nearest)), ("input", 1)):
        moved = changed("noise", 0.5, PIXELS, images, unit=unit) - PIXELS
        np.testing.assert_allclose(np.linalg.norm(moved / 255, axis=(1, 2)), 0.5 * length)


def test_noise_in_a_table_is_standardised_and_spares_categories_and_gaps(table):
    space = space_of(table)
    moved = (changed("noise", 2, table.x, space) - table.x) / np.nanstd(table.x, axis=0)
    assert not moved[:, table.intake.categorical].any()
    np.testing.assert_array_equal(np.isnan(moved), np.isnan(table.x))
    lengths = np.sqrt(np.nansum(moved**2, axis=1))
    np.testing.assert_allclose(lengths, 2 * space.neighbour["l2"], rtol=1e-5)


@pytest.mark.parametrize(("kind", "size"), [("noise", 1), ("missing", 0.3)])
def test_the_order_of_the_columns_plays_no_part(kind, size):
    x, labels, order = (
        RNG.normal(size=(50, 6)) * np.arange(1, 7),
        np.arange(50) % 2,
        [3, 0, 5, 1, 4, 2],
    )
    first, second = (
        changed(kind, size, rows, space_of(from_arrays(rows, labels))) for rows in (x, x[:, order])
    )
    np.testing.assert_allclose(first[:, order], second, atol=1e-5)
    assert not np.allclose(first, x)


def test_each_corruption_has_the_size_that_it_is_given(images):
    dots = np.zeros((20, 12, 12))
    dots[:, 5, 6] = 255
    blurred = changed("blur", 1.2, dots, images)[0].sum(axis=1) / 255
    assert blurred @ (np.arange(12) - 5) ** 2 == pytest.approx(1.2**2, rel=0.01)
    places = {tuple(np.argwhere(image > 254)[0]) for image in changed("shift", 2, dots, images)}
    assert places == {(3, 6), (7, 6), (5, 4), (5, 8)}
    turned = changed("rotation", 90, PIXELS, images)
    left, right = (np.isclose(turned, np.rot90(PIXELS, k, (1, 2))).all(axis=(1, 2)) for k in (1, 3))
    assert (left ^ right).all()
    assert 10 < left.sum() < 30
    covered = changed("occlusion", 0.25, np.full_like(PIXELS, 9), images) == 0
    assert (covered.mean(axis=(1, 2)) == 0.25).all()
    assert len({image.tobytes() for image in covered}) > 10
    faded = changed("contrast", 0.6, PIXELS, images)
    np.testing.assert_allclose(faded.std(axis=(1, 2)), 0.4 * PIXELS.std(axis=(1, 2)))
    errors = [abs(changed("jpeg", q, PIXELS, images) - PIXELS).mean() for q in (100, 50, 5)]
    assert errors[0] < 1 < errors[1] < errors[2]


def test_cells_go_missing_at_the_stated_rate():
    x = RNG.normal(size=(1000, 10))
    gaps = np.isnan(changed("missing", 0.3, x, space_of(from_arrays(x, np.arange(1000) % 2))))
    assert gaps.mean() == pytest.approx(0.3, abs=0.02)


def test_a_stress_is_a_measure_with_outcomes_intervals_and_paired_tests(tmp_path):
    stress = {"contrast": [0, 0.7], "noise": [0, 3], "attack": {"size": [0.1, 0.4], "rows": 30}}
    methods = "raw", {"pca": {"preprocess": {"pca": 20, "whiten": True}}}, "mcml"
    results = run(only(*methods, stress=stress, search={"trials": 0}), tmp_path)
    cells, data = results.summary().set_index("cell"), drtstudy.load_data(results)
    for unchanged in ("test_contrast/0", "test_noise/0"):
        np.testing.assert_allclose(cells[unchanged], cells.test_knn_accuracy)
    assert cells.at["mcml", "test_noise/3_ci_high"] < cells.at["mcml", "test_knn_accuracy_ci_low"]

    outcomes, model = results.outcomes("raw", "contrast/0.7"), results.model("raw", 1)
    x, train = data.x[outcomes.index], model.training_rows
    faded = x + 0.7 * (x.mean(axis=1, keepdims=True) - x)
    voted = KNeighborsClassifier(1).fit(data.x[train], data.labels[train]).predict(faded)
    np.testing.assert_array_equal(outcomes.iloc[:, 1], voted == data.labels[outcomes.index])

    near, far = (results.outcomes("mcml", f"attack/{size}") for size in (0.1, 0.4))
    assert len(near) == 30
    assert near.index.equals(results.outcomes("raw", "attack/0.1").index)
    assert (far <= near).all(axis=None)
    assert (near <= results.outcomes("mcml").loc[near.index]).all(axis=None)
    assert far.mean(axis=None) == pytest.approx(cells.at["mcml", "test_attack/0.4"])
    assert far.mean(axis=None) < near.mean(axis=None)
    exact = cells.filter(regex=r"test_attack/0.4(/certified)?$")
    assert (exact.iloc[:, 0] == exact.iloc[:, 1]).tolist() == [True, True, False]

    compared = results.compare(metric="noise/3").set_index("cell")
    expected = cells["test_noise/3"] - cells.at["raw", "test_noise/3"]
    np.testing.assert_allclose(compared.difference, expected[compared.index])
    assert "attack/0.4" in results.verdict


def test_under_balanced_accuracy_a_stress_is_balanced_too(tmp_path):
    frame = pd.concat([birds(90), birds(300, seed=1).query("species == 'wren'")]).drop(columns="id")
    frame.to_csv(tmp_path / "birds.csv", index=False)
    search = {"trials": 0, "metric": "balanced_accuracy"}
    study = only("raw", data=str(tmp_path / "birds.csv"), stress={"missing": 0.5}, search=search)
    results = run(study | {"replicates": 1}, tmp_path / "out")
    right = results.outcomes("raw", "missing/0.5").iloc[:, 0]
    labels = drtstudy.load_data(results).labels[right.index]
    expected = balanced_accuracy_score(labels, np.where(right, labels, (labels + 1) % 3))
    assert results.summary()["test_missing/0.5"][0] == pytest.approx(expected)
    assert expected != pytest.approx(right.mean())


def test_features_without_a_gradient_are_marked_and_not_tested_against_others(tmp_path):
    np.savez(tmp_path / "a.npz", X=PIXELS.repeat(2, 1).repeat(2, 2), y=np.arange(40) % 2)
    methods = {"raw": {}, "hog": {"objective": "raw", "preprocess": {"features": "hog"}}}
    study = only(methods=methods, data=str(tmp_path / "a.npz"), replicates=1)
    results = run(study | {"stress": {"attack": {"size": 0.1, "rows": 3}}}, tmp_path / "out")
    assert any("not comparable" in note and "(hog)" in note for note in results.notes)
    assert results.compare(metric="attack/0.1").conclusion.tolist() == ["untested"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data": "wine", "stress": {"blur": 1}}, "stress.blur does not suit wine: blur needs"),
        ({"stress": {"missing": 0.1}}, "it has images. Use occlusion"),
        ({"stress": {"attack": {"norm": "linf", "size": 16}}}, "draw any image"),
        ({"stress": {"label_noise": 0.1}}, "belongs under `training`"),
        ({"stress": {"nosie": 1}}, "Did you mean noise"),
        ({"stress": {"noise": {}}}, "needs a size"),
        ({"stress": {"noise": [1, 1.0]}}, "lists a size twice"),
        ({"stress": {"occlusion": 2}}, r"stress\.occlusion\.size"),
        ({"stress": {"eer": {"kind": "noise", "size": 1}}}, "name of a built-in measure"),
        ({"stress": {"noise": 1}, "search": {"metric": "noise/2"}}, "has the measures noise/1"),
        ({"search": {"metric": "attack/0.25"}}, "must also be listed under `stress`"),
    ],
)
def test_a_stress_that_cannot_be_met_is_refused_before_training(tmp_path, changes, message):
    with pytest.raises(drtstudy.InputError, match=message):
        run(only("raw", **changes), tmp_path)
    assert not list(tmp_path.glob("trials/*"))


def test_a_search_meets_only_the_stress_that_it_aims_at():
    search = {"trials": 2, "metric": "noise/2"}
    ledger = run_in_memory(
        only("pca", dim="auto", stress={"noise": [1, 2], "blur": 1}, search=search)
    )
    for record in ledger.records.values():
        met = {name for name in record.measures if "/" in name}
        assert met == {"val_noise/2"} if record.spec.phase == "search" else len(met) == 6


def test_a_search_can_aim_at_the_certificate():
    search = {"trials": 2, "metric": "attack/0.1/certified"}
    network, stress = {"kind": "lipschitz", "hidden": [16]}, {"attack": {"size": 0.1, "rows": 20}}
    ledger = run_in_memory(only("mcml", network=network, stress=stress, search=search))
    assert all(r.measures["val_attack/0.1/certified"] > 0 for r in ledger.records.values())


def test_each_data_set_can_define_a_stress_of_one_name_in_its_own_way(tmp_path):
    datasets = {"iris": {"stress": {"noise": [1, 2]}}, "wine": {"stress": {"noise": [1, 3]}}}
    study = {"datasets": datasets, "methods": ["raw", "lda"], "search": {"trials": 0}}
    results = run(plain(study | {"replicates": 1, "splits": 2}), tmp_path)
    assert results.summary()["test_noise/1_ci_low"].notna().all()
    assert results.compare(metric="noise/1").p_value.notna().all()
    assert len(results.outcomes("raw", "noise/1")) == 30


@pytest.mark.parametrize("preprocess", [{}, {"pca": 3, "whiten": True}])
def test_a_studys_lipschitz_bound_holds_through_its_preprocessing(tmp_path, table, preprocess):
    network = {"kind": "lipschitz", "hidden": [8]}
    study = only("mcml", data=str(tmp_path / "birds.csv"), network=network, preprocess=preprocess)
    model = run(study | {"search": {"trials": 0}, "replicates": 1}, tmp_path / "out").model("mcml")
    scale, module = space_of(table).scale("neighbour"), model.to_torch()
    slopes = (jacobian(module, torch.tensor(row[None]))[0, :, 0].numpy() for row in table.x[5:15])
    steepest = max(np.linalg.norm(slope * scale, 2) for slope in slopes)
    bound = model.stages.lipschitz(scale)
    assert 0.7 * bound < steepest <= bound * (1 + 1e-5)


def test_a_certificate_that_only_some_splits_have_is_not_averaged(tmp_path):
    more = {"evaluate": {"k": {"choices": [1, 3]}}, "splits": 6, "replicates": 1}
    study = only("raw", data="wine", stress={"attack": 0.25}, search={"trials": 4}, **more)
    results, column = run(study, tmp_path), "test_attack/0.25/certified"
    assert 0 < results.summary(by_split=True)[column].count() < 6
    assert results.summary()[column].isna().all()
