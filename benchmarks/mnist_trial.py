"""One whole MNIST trial at 30 per class on one thread, against a plain PyTorch script.

    python benchmarks/mnist_trial.py

Both start from the same rows and weights. The script scores 1-NN on the validation and test images.
The trial also takes every other measure, for which it embeds each image twice, and saves its model.
"""

import argparse
import math
import statistics
import sys
import time

import torch
from harness import Sheet, fixed
from pytorch_metric_learning import distances, losses, reducers
from running import loaded
from torch import Tensor, nn

from drtstudy.data.split_dataset import SplitDataset
from drtstudy.seeds import seed_for
from drtstudy.study.cells import TrialSpec, cells_of
from drtstudy.trial.run import TrialRunner

STEPS, LR, DECAY, LAMBDA, KAPPA, SCALE = 100, 1e-3, 3.0, 0.75, 7, 2.0
STUDY = fixed(
    {
        "data": {"source": "mnist", "validation_fraction": 0.05},
        "train_per_class": 30,
        "network": {"kind": "lenet"},
        "training": {"steps": STEPS, "lr": LR, "weight_decay": DECAY},
        "methods": {
            "drt": {
                **{"lambda": LAMBDA, "kappa": KAPPA, "init_scale": SCALE},
                **{"t_init": "class_mean", "t_pos_scale": 1.0, "pair_weighting": "uniform"},
            }
        },
    }
)


def one_cycle(step: int) -> float:
    done = (step + 0.5) / STEPS
    return done / 0.3 if done < 0.3 else (1 + math.cos(math.pi * (done - 0.3) / 0.7)) / 2


def plain_script(split_data: SplitDataset, spec: TrialSpec) -> float:
    """Returns the test accuracy."""
    rows, split = split_data.sample(0, 30, spec.seed)[0], split_data.splits[0]
    pixels, labels = split_data.data.x, torch.tensor(split_data.data.labels)
    mean, spread = float(pixels[rows].mean()), float(pixels[rows].std())

    def images(chosen: object) -> Tensor:
        return ((torch.tensor(pixels[chosen]).float() - mean) / spread).view(-1, 1, 28, 28)

    torch.manual_seed(seed_for(spec.seed, "weights"))
    network = nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(20, 50, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 128)),
    )
    x, y = images(rows), labels[rows]
    same, others = y[:, None] == y, ~torch.eye(len(y), dtype=torch.bool)
    with torch.no_grad():
        d0, d = torch.cdist(x.flatten(1), x.flatten(1)), torch.cdist(z := network(x), z)
        multiplier = SCALE * d0[others].mean() / d[others].mean()
        t_pos, t_neg = (float(multiplier * d[mask].mean()) for mask in (same & others, ~same))
        lengths, neighbours = d0.where(same & others, torch.inf).topk(KAPPA, largest=False)
    metric = distances.LpDistance(normalize_embeddings=False)
    hinge = losses.ContrastiveLoss(t_pos, t_neg, distance=metric, reducer=reducers.SumReducer())
    optimiser = torch.optim.AdamW(network.parameters(), LR, weight_decay=DECAY)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, one_cycle)
    for _ in range(STEPS):
        z = multiplier * network(x)
        isometry = ((z[:, None] - z[neighbours]).norm(dim=2) - lengths).abs().mean()
        loss = LAMBDA * hinge(z, y) / others.sum() + (1 - LAMBDA) * isometry
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        gallery, accuracies = network(x), []
        for pool in (split.validation, split.test):
            z = torch.cat([network(block) for block in images(pool).split(512)])
            right = y[torch.cdist(z, gallery).argmin(dim=1)] == labels[pool]
            accuracies.append(float(right.double().mean()))
    return accuracies[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=3)
    count, sheet = parser.parse_args().replicates, Sheet()
    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1)])  # the first optimiser's imports are no trial's time
    study, workspace = loaded(STUDY)
    (cell,), ours, plain = cells_of(study), [], []
    for number in range(count):
        spec = cell.trial(0, "replicate", number, cell.start(), 0)
        record = TrialRunner(workspace).run(spec).record  # a new runner, which has nothing cached
        ours.append((record.seconds, record.measures["test_knn_accuracy"]))
        began = time.perf_counter()
        accuracy = plain_script(workspace.split_datasets["mnist"], spec)
        plain.append((time.perf_counter() - began, accuracy))
    (own, own_score), (other, score) = (
        map(statistics.mean, zip(*r, strict=True)) for r in (ours, plain)
    )
    sheet.same("test accuracy", abs(own_score - score) < 0.002)
    detail = f"{own:.1f} s against {other:.1f}; accuracy {own_score:.2%} against {score:.2%}"
    sheet.note("an MNIST trial, against the script", f"{other / own:.2f}×", detail)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
