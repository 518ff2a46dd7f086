import numpy as np
import pytest

from drtstudy.data.label_noise import noisy_labels
from tests.studies import only, run


def test_the_stated_share_goes_to_another_class_and_more_noise_keeps_those_changes():
    labels, rows = np.arange(400) % 4 * 3, np.arange(100, 300)
    few, many = (noisy_labels(labels, rows, share, 0) for share in (0.1, 0.45))
    assert [(noisy != labels[rows]).sum() for noisy in (few, many)] == [20, 90]
    assert (many == few)[few != labels[rows]].all()
    assert len({*zip(labels[rows], many, strict=True)}) == 16


def test_it_touches_the_training_sample_alone_and_is_paired_with_the_clean_run(tmp_path):
    clean = run(only("raw"), tmp_path / "clean")
    results = run(only("raw", training={"label_noise": {"grid": [0, 0.4]}}), tmp_path / "noisy")
    cells = results.summary().set_index("param_label_noise")
    assert cells.test_knn_accuracy[0] == clean.summary().test_knn_accuracy[0]
    # Nothing is learned, so distances between held-out rows, with their true labels, are the same.
    assert cells.test_roc_auc[0] == cells.test_roc_auc[0.4]
    assert cells.val_roc_auc[0] == cells.val_roc_auc[0.4]
    assert np.array_equal(*(results.model(cell, 1).training_rows for cell in cells.cell))
    (cost,) = results.compare_label_noise().itertuples()
    assert cost.difference == pytest.approx(cells.test_knn_accuracy.diff()[0.4])
    assert cost.conclusion == "worse"
