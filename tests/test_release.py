"""What release 0.2.0 wrote, and what it went on to compute. Never regenerate these files.

MLflow's files are left out. The tolerances allow for processors that round differently.
"""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import drtstudy
from drtstudy.ledger.folder import Ledger
from tests.studies import run

STORED = Path(__file__).with_name("stored") / "0.2.0"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
BIRDS = pd.read_csv(STORED / "birds.csv", keep_default_na=False, na_values=[""])
TABLE = BIRDS.drop(columns="species")
NUMBERS = BIRDS[["wing_mm", "mass g", "eggs"]].fillna(72).to_numpy()
SCALED = (NUMBERS - NUMBERS.mean(axis=0)) / NUMBERS.std(axis=0)


def assert_embeds_as_it_did(name, z, tolerance=1e-4):
    np.testing.assert_allclose(z, EXPECTED["embeddings"][name], rtol=tolerance, atol=tolerance)


@pytest.fixture(scope="module")
def pickled():
    return pickle.loads((STORED / "estimators.pickle").read_bytes())


def test_its_folder_continues_with_the_trials_that_it_would_have_run(tmp_path):
    folder = shutil.copytree(STORED / "folder", tmp_path / "folder")
    before = Ledger.open(folder).records
    assert run(
        STORED / "study.yaml", folder, overrides={"search.trials": 3, "replicates": 2}
    ).complete
    after = Ledger.open(folder).records
    assert {key: after[key] for key in before} == before
    assert after.keys() - before.keys() == EXPECTED["trials"].keys()
    for key, expected in EXPECTED["trials"].items():
        assert after[key].spec.settings == expected["settings"]
        kept = {name: v for name, v in expected["measures"].items() if "perturbed" not in name}
        measures = {name: after[key].measures[name] for name in kept}
        assert measures == pytest.approx(kept, rel=0.02, abs=0.02)


def test_its_exported_model_embeds_and_predicts_as_it_did():
    model = drtstudy.load_model(STORED / "model")
    assert_embeds_as_it_did("model", model.transform(TABLE[:4]))
    assert model.predict(TABLE[:4]).tolist() == EXPECTED["classes"]["model"]


@pytest.mark.parametrize("name", ["drt", "dml", "softmax", "kernel"])
def test_its_pickled_estimators_transform_as_they_did(pickled, name):
    assert_embeds_as_it_did(name, pickled[name].transform(SCALED[:4]))


@pytest.mark.parametrize("name", ["drt pipeline", "lda pipeline", "model"])
def test_its_pickled_pipelines_and_model_read_a_table_as_they_did(pickled, name):
    assert_embeds_as_it_did(name, pickled[name].transform(TABLE[:4]))
    assert pickled[name].predict(TABLE[:4]).tolist() == EXPECTED["classes"][name]


@pytest.mark.parametrize(
    ("name", "x"), [("drt", SCALED), ("drt pipeline", TABLE)], ids=["array", "table"]
)
def test_its_pickled_estimators_fit_again_to_the_same_embedding(pickled, name, x):
    z = clone(pickled[name]).fit(x, BIRDS.species).transform(x[:4])
    # No loss sees a shift of all rows, so rounding alone decides it.
    assert_embeds_as_it_did(name, z - (z - EXPECTED["embeddings"][name]).mean(axis=0), 0.02)


@pytest.mark.system
def test_results_are_read_compared_and_reported_without_torch_mlflow_or_ray(tmp_path):
    code = (
        "import sys, drtstudy; results = drtstudy.load(sys.argv[1]); results.summary();"
        "results.compare(metric='eer'); drtstudy.write_report(results, sys.argv[2]);"
        "print({'torch', 'mlflow', 'ray'} & set(sys.modules))"
    )
    arguments = [sys.executable, "-c", code, STORED / "folder", tmp_path / "report.html"]
    assert subprocess.check_output(arguments, text=True) == "set()\n"


@pytest.mark.parametrize(
    "name", ["drt", "mcml", "robust pipeline", "svm pipeline", "forest pipeline", "raw pipeline"]
)
def test_what_release_0_4_pickled_answers_as_it_did_and_fits_again(name):
    folder = STORED.with_name("0.4.0")
    estimator = pickle.loads((folder / "estimators.pickle").read_bytes())[name]
    expected = json.loads((folder / "expected.json").read_bytes())[name]
    x = TABLE if "pipeline" in name else SCALED
    np.testing.assert_allclose(estimator.transform(x[1:9:2]), expected["embedding"], atol=1e-4)
    if "pipeline" in name:
        assert estimator.predict(x[1:9:2]).tolist() == expected["classes"]
        found = estimator.predict_proba(x[1:9:2])
        np.testing.assert_allclose(found, expected["probabilities"], atol=1e-3)
    assert len(clone(estimator).fit(x, BIRDS.species).transform(x)) == len(x)
