"""Our fine-tuning against SetFit, on the same model and rows. SetFit gets twice the training time.

pip install setfit
drtstudy run studies/banking77.yaml
python benchmarks/setfit_peer.py runs/banking77 [METHOD]
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from harness import Sheet
from sklearn.base import clone

import drtstudy
from drtstudy.analysis.paired import row_difference
from drtstudy.inputs.backbones.files import folder_of
from drtstudy.workflows.replicates import stored_trial
from drtstudy.workflows.stored_data import stored_split_dataset

TIMED_STEPS = 20
# SetFit's defaults and others, among which validation chooses on the first sample.
RATES = (2e-5, 1e-4)
HEAD_CS = (1, 10, 100, 1000)


def setfit_model(folder: str, texts: Sequence[str], labels: np.ndarray, **options: Any) -> Any:
    """Trained with SetFit's defaults but for `options`, with the seconds of its steps."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(folder)
    rows = Dataset.from_dict({"text": list(texts), "label": labels.tolist()})
    with tempfile.TemporaryDirectory() as scratch:
        quiet = {"report_to": "none", "save_strategy": "no", "show_progress_bar": False}
        trainer = Trainer(model, TrainingArguments(scratch, **quiet, **options), rows)
        trainer.train()
    return model, trainer.st_trainer.state.log_history[-1]["train_runtime"]


def main(folder: str, method: str = "tuned-drt") -> int:
    torch.set_num_threads(1)
    sheet, results = Sheet(), drtstudy.load(folder)
    ledger, cell = results.view.ledger, results.view.named(method)
    split_data = stored_split_dataset(ledger, cell.cell.dataset)
    data, split, records = split_data.data, split_data.splits[0], cell.splits[0].replicates
    backbone = str(folder_of(data.intake.backbone))

    def sample(number: int) -> tuple[np.ndarray, np.ndarray]:
        spec = records[number].spec
        rows = split_data.sample(0, spec.config.per_class, spec.seed)[0]
        return data.items[rows], data.labels[rows]

    def trained(number: int, steps: int, rate: float) -> tuple[Any, float]:
        options = {"max_steps": steps, "body_learning_rate": rate, "seed": number}
        return setfit_model(backbone, *sample(number), **options)

    def right(model: Any, number: int, rows: np.ndarray) -> dict[int, np.ndarray]:
        """For each C of its logistic head."""
        texts, labels = sample(number)
        known, asked = model.encode(list(texts)), model.encode(list(data.items[rows]))
        heads = ((c, clone(model.model_head).set_params(C=c, max_iter=1000)) for c in HEAD_CS)
        return {c: head.fit(known, labels).predict(asked) == data.labels[rows] for c, head in heads}

    with stored_trial(ledger, cell.cell, records[0].spec, split_data) as trial:
        began = time.perf_counter()
        trial.fit(trial.sample)
        ours = time.perf_counter() - began
    frozen, seconds = trained(0, TIMED_STEPS, 0.0)
    features = frozen.encode(list(data.items[:100]))
    sheet.same("the frozen features", np.allclose(features, data.x[:100], atol=1e-4))
    steps = round(2 * ours * TIMED_STEPS / seconds)
    tried = {rate: trained(0, steps, rate) for rate in RATES}
    scores = {
        (rate, c): hits.mean()
        for rate, (model, _) in tried.items()
        for c, hits in right(model, 0, split.validation).items()
    }
    for (rate, c), score in scores.items():
        sheet.note(f"SetFit on validation, rate {rate:g}, C {c}", f"{100 * score:.1f}%")
    rate, c = max(scores, key=scores.__getitem__)
    models = [tried[rate], *(trained(number, steps, rate) for number in range(1, len(records)))]
    theirs = np.array([right(m, n, split.test)[c] for n, (m, _) in enumerate(models)], dtype=float)
    own = results.outcomes(method, "accuracy").to_numpy().T
    taken = np.mean([seconds for _, seconds in models])
    sheet.note("our fit", f"{ours:.0f} s", f"{100 * own.mean():.1f}% on test")
    sheet.note(f"SetFit's {steps} steps", f"{taken:.0f} s", f"{100 * theirs.mean():.1f}% on test")
    gap = row_difference(own - theirs, None, np.arange(own.shape[1]))
    interval = f"95% interval {100 * gap.low:+.1f} to {100 * gap.high:+.1f}"
    sheet.note("our accuracy minus SetFit's", f"{100 * gap.mean:.2f} points", interval)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
