"""Exports that earlier releases wrote, less MLflow's files. Never regenerate one: add a folder.

Format 1 had no export. Its models are in the study folder under tests/ledger/stored.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import drtstudy

STORED = sorted(Path(__file__).with_name("stored").glob("format-*"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_export_embeds_predicts_and_verifies_as_it_did(stored):
    model, expected = (
        drtstudy.load_model(stored),
        json.loads((stored / "expected.json").read_bytes()),
    )
    rows = expected["rows"]
    np.testing.assert_allclose(model.transform(rows), expected["embeddings"], rtol=1e-4, atol=1e-5)
    assert model.predict(rows).tolist() == expected["classes"]
    assert model.verify(rows[:1], rows, far=0.1).same.tolist() == expected["same"]
    if "probabilities" in expected:
        np.testing.assert_allclose(model.predict_proba(rows), expected["probabilities"], atol=1e-4)
    if "identified" in expected:
        assert model.identify(rows, 0.1)["class"].tolist() == expected["identified"]


@pytest.mark.parametrize("kind", ["svm", "forest", "logistic"])
def test_a_classifier_of_format_3_drops_a_class_and_keeps_its_other_scores(kind):
    stored = STORED[0].with_name(f"format-3-{kind}")
    rows = json.loads((stored / "expected.json").read_bytes())["rows"]
    model = drtstudy.load_model(stored)
    before = model.predict(rows)
    fewer = model.remove(before[0])
    assert before[0] not in fewer.predict(rows)
    others = before != before[0]
    assert fewer.predict(rows)[others].tolist() == before[others].tolist() != []
    with pytest.raises(drtstudy.InputError, match="Export it again"):
        model.enrol(rows[:1], ["new"])
