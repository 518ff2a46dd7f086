"""The table of commands and hardware that ends each page in docs/results/."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from result_text import FOLDER, markdown

STUDIES_BY_PAGE = {
    "robustness": (
        "mnist-stress",
        "mnist-robust",
        "mnist-robust-best",
        "mnist-certified",
        "tables-robust",
        "quickstart",
    ),
    "unlabelled": ("mnist-unlabelled", "mnist-one-label", "banking77-unlabelled"),
    "classifiers": ("banking77", "heads", "fine-tuning", "uci-classifiers"),
    "confidence": ("calibration", "omniglot"),
    "labels": ("mnist-defaults", "banking77-defaults"),
    "defaults": ("thresholds", "regularisers", "mnist-decay"),
    "drt-paper": ("moons", "mnist-table", "mnist-lambda", "mnist-best", "lfw"),
    "mcml-paper": ("uci", "usps", "yale"),
}


def runs(studies: Sequence[str]) -> str:
    rows = []
    for study in studies:
        about = json.loads((FOLDER / f"{study}.json").read_text())
        command = f"drtstudy run studies/{study}.yaml"
        if about.get("bfloat16"):
            command += " --set training.precision=bfloat16"
        trials = f"{about['trials']:,}"
        minutes = f"{about['minutes']:.0f}"
        rows.append([f"`{command}`", trials, minutes, about.get("cores", 2), about["processor"]])
    return markdown(["Command", "Trials", "Minutes", "Cores", "Processor"], rows)


TABLES: dict[str, Callable[[], str]] = {
    f"runs-{page}": partial(runs, studies) for page, studies in STUDIES_BY_PAGE.items()
}
