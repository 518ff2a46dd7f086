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

import drtstudy
from drtstudy.analysis.paired import row_difference
from drtstudy.inputs.backbones.files import folder_of
from drtstudy.workflows.replicates import stored_trial
from drtstudy.workflows.stored_data import stored_split_dataset

TIMED_STEPS = 20
RATES = (2e-5, 1e-4)  # SetFit's default, and a faster one. Validation chooses on the first sample.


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

    def right(model: Any, rows: np.ndarray) -> np.ndarray:
        return np.asarray(model.predict(list(data.items[rows]))) == data.labels[rows]

    def trained(number: int, steps: int, rate: float) -> tuple[Any, float]:
        spec = records[number].spec
        rows = split_data.sample(0, spec.config.per_class, spec.seed)[0]
        options = {"max_steps": steps, "body_learning_rate": rate, "seed": number}
        return setfit_model(backbone, data.items[rows], data.labels[rows], **options)

    with stored_trial(ledger, cell.cell, records[0].spec, split_data) as trial:
        began = time.perf_counter()
        trial.fit(trial.sample)
        ours = time.perf_counter() - began
    frozen, seconds = trained(0, TIMED_STEPS, 0.0)
    features = frozen.encode(list(data.items[:100]))
    sheet.same("the frozen features", np.allclose(features, data.x[:100], atol=1e-4))
    steps = round(2 * ours * TIMED_STEPS / seconds)
    tried = {rate: trained(0, steps, rate) for rate in RATES}
    scores = {rate: right(model, split.validation).mean() for rate, (model, _) in tried.items()}
    best = max(RATES, key=scores.__getitem__)
    for rate, score in scores.items():
        sheet.note(f"SetFit on validation, at a rate of {rate:g}", f"{100 * score:.1f}%")
    models = [tried[best], *(trained(number, steps, best) for number in range(1, len(records)))]
    theirs = np.stack([right(model, split.test) for model, _ in models]).astype(float)
    own = results.outcomes(method, "accuracy").to_numpy().T
    taken = np.mean([seconds for _, seconds in models])
    sheet.note("our fit", f"{ours:.0f} s", f"{100 * own.mean():.1f}% on test")
    sheet.note(f"SetFit's {steps} steps", f"{taken:.0f} s", f"{100 * theirs.mean():.1f}% on test")
    gap = row_difference(own - theirs, None, np.arange(own.shape[1]))
    interval = f"95% interval {100 * gap.low:+.1f} to {100 * gap.high:+.1f}"
    sheet.at_least("our accuracy minus SetFit's", 100 * gap.mean, 0, interval, " points")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
