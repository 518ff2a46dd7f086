"""1-NN and MAP@R on one thread, against scikit-learn and pytorch-metric-learning.

    python benchmarks/neighbours.py

The peer's AccuracyCalculator searches with faiss: `pip install '.[benchmarks]'`.
"""

import argparse
import sys
import time

import threadpoolctl
import torch
from harness import Sheet, in_new_process, medians, peak_megabytes
from torch import Tensor

from drtstudy.learning.knn import Points, knn_predict
from drtstudy.measures.retrieval import retrieval

DIM = 128


def points(rows: int, classes: int, seed: int, tight: bool = False) -> Points:
    """Classes that overlap, so that a wrong neighbour shows. Or pairs of those, far apart."""
    torch.set_num_threads(1)
    centres = torch.randn(classes, DIM, generator=torch.Generator().manual_seed(0))
    noise = torch.randn(rows, DIM, generator=torch.Generator().manual_seed(seed))
    labels = torch.arange(rows) % classes
    z = 0.35 * centres[labels] + noise + 40 * tight * centres[labels // 2]
    return Points(z, labels, seed * 10**7 + torch.arange(rows))


def race(sheet: Sheet, queries: Points, references: Points, name: str) -> None:
    from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator
    from sklearn.neighbors import KNeighborsClassifier

    def ours_nearest() -> Tensor:
        return knn_predict(queries, references)

    def ours_both() -> list[float]:
        right = ours_nearest() == queries.labels
        return [
            float(right.double().mean()),
            float(retrieval(queries, references)["map_at_r"].mean()),
        ]

    def brute_force() -> Tensor:
        fitted = KNeighborsClassifier(1, algorithm="brute").fit(references.z, references.labels)
        return torch.tensor(fitted.predict(queries.z))

    def calculator() -> list[float]:
        names = "precision_at_1", "mean_average_precision_at_r"
        peer = AccuracyCalculator(names, k="max_bin_count", device=torch.device("cpu"))
        found = peer.get_accuracy(queries.z, queries.labels, references.z, references.labels)
        return [found[name] for name in names]

    with threadpoolctl.threadpool_limits(1):
        sheet.same(name, (ours_nearest() == brute_force()).double().mean() > 0.9995)
        sheet.same(
            name, all(abs(a - b) < 5e-4 for a, b in zip(ours_both(), calculator(), strict=True))
        )
        for work, ours, peer in (
            ("1-NN against scikit-learn", ours_nearest, brute_force),
            ("1-NN and MAP@R against the peer", ours_both, calculator),
        ):
            own, other = medians(ours, peer, rounds=3)
            sheet.note(f"{work}, {name}", f"{other / own:.2f}×", f"{own:.2f} s against {other:.2f}")


def leave_one_out(rows: int) -> tuple[float, float]:
    """The whole process's peak in MB, and the seconds."""
    everything, began = points(rows, 100, 1), time.perf_counter()
    knn_predict(everything, everything)
    retrieval(everything, everything)
    return peak_megabytes(), time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--largest", type=int, default=100_000, help="rows for the memory limit")
    options, sheet = parser.parse_args(), Sheet()
    queries = points(options.queries, 10, 1)
    for rows in (options.queries // 10, options.queries):
        race(sheet, queries, points(rows, 10, 2), f"{rows:,} rows")
    collapsed = (points(options.queries, 10, seed, tight=True) for seed in (1, 2))
    race(sheet, *collapsed, "collapsed")
    peak, seconds = in_new_process(leave_one_out, options.largest)
    work = f"peak memory, {options.largest:,} rows against themselves"
    sheet.note(work, f"{peak / 1e3:.2f} GB", f"{seconds:.0f} s")
    return sheet.status


if __name__ == "__main__":
    sys.exit(main())
