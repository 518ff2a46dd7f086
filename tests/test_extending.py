"""The method, measure and input type of docs/architecture.md, added to a copy of the package."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.studies import ROOT

pytestmark = pytest.mark.system

STUDY = """
data: genes.fasta
dim: 2
network: {hidden: [8]}
training: {steps: 20}
methods: [contrastive, raw]
search: {metric: top_3, trials: 4, batch: 2, prune: true, repeats: 1}
splits: 1
validation: holdout
stress: {}
replicates: 2
"""
USE = """
import sys, drtstudy
from drtstudy.cli import app

app(["check", "study.yaml"], standalone_mode=False)
assert not {"torch", "numpy"} & set(sys.modules)
app(["init", "genes.fasta", "--out", "proposed.yaml"], standalone_mode=False)
results = drtstudy.run("study.yaml", "out", in_process=True, report=False)
results.compare().to_csv("compared.csv")
results.trials.to_csv("trials.csv")
records = results.view.ledger.records.values()
assert all(None not in r.checks and r.checks for r in records if r.spec.phase == "search")
drtstudy.export("out", "model", method="contrastive")
app(["predict", "model", "new.fasta"], standalone_mode=False)
"""


def test_each_is_one_new_file_and_one_line(tmp_path):
    shutil.copytree(ROOT / "drtstudy", tmp_path / "drtstudy")
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    blocks = re.findall(
        r"`(drtstudy/[\w/]+\.py)`[^`]*(?:`table`[^`]*)?```\w+\n(.*?)```", page, re.S
    )
    assert len(blocks) == 6
    for name, text in blocks:
        path = tmp_path / name
        if path.exists():
            assert text.count("\n") == 1
            text = path.read_text(encoding="utf-8").replace(" = {\n", " = {\n" + text, 1)
        path.write_text(text, encoding="utf-8")
    rng, odds = np.random.default_rng(0), {"at": [4, 1, 1, 4], "gc": [1, 4, 4, 1]}
    genes = [
        f">{label}\n{''.join(rng.choice(list('ACGT'), 60, p=np.divide(odds[label], 10)))}\n"
        for label in [*odds] * 30
    ]
    (tmp_path / "genes.fasta").write_text("".join(genes))
    (tmp_path / "new.fasta").write_text(">?\nGCGGCCGCGC\n>?\nATTATAATAT\n")  # fewer letters
    (tmp_path / "study.yaml").write_text(STUDY)

    done = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Read 60 rows of 4 features from genes.fasta." in done.stdout
    assert done.stdout.endswith("class\ngc\nat\n")
    trials, compared = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("trials", "compared"))
    assert trials.param_margin.nunique() == 4
    replicates = trials.query("phase == 'replicate'")
    assert (replicates.test_top_3 >= replicates.test_knn_accuracy).tolist() == [True] * 4
    assert compared.metric.tolist() == ["top_3"]
    assert compared.ci_low[0] < compared.difference[0] < compared.ci_high[0]
