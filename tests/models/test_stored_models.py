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
