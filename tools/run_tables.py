"""The table of commands and hardware that ends each page in docs/results/."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from result_text import FOLDER, markdown

STUDIES_BY_PAGE = {
    "choosing": ("banking77", "banking77-defaults", "uci-classifiers"),
    "labelling": ("mnist-unlabelled", "banking77-unlabelled"),
    "robustness": (
        "quickstart",
        "mnist-robust",
        "mnist-defaults",
        "mnist-certified",
        "tables-robust",
    ),
    "identifying": ("omniglot", "calibration"),
    "papers": (
        "mnist-table",
        "mnist-lambda",
        "moons",
        "lfw",
        "regularisers",
        "fine-tuning",
        "thresholds",
        "uci",
        "usps",
        "yale",
    ),
}


def runs(studies: Sequence[str]) -> str:
    rows = []
    for study in studies:
        about = json.loads((FOLDER / f"{study}.json").read_text())
        command = f"drtstudy run studies/{study}.yaml"
        trials = f"{about['trials']:,}"
        minutes = f"{about['minutes']:.0f}"
        rows.append([f"`{command}`", trials, minutes, about.get("cores", 2), about["processor"]])
    return markdown(["Command", "Trials", "Minutes", "Cores", "Processor"], rows)


TABLES: dict[str, Callable[[], str]] = {
    f"runs-{page}": partial(runs, studies) for page, studies in STUDIES_BY_PAGE.items()
}
