"""The data sets on which defaults are learned, and the others on which they are reported.

Besides the built-in sources, `DRTSTUDY_DATA` must hold the folders `pmlb`, `hwu64`, `snips`,
`clothing` and `orl`, which docs/results/choosing.md describes.
"""

import tarfile
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from drtstudy.datasets.downloads import cache_folder

WORK = Path.home() / ".cache" / "drtstudy-benchmarks"
TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
IMAGE_BACKBONE = "facebook/dinov2-small"
MOST_CLASSES = 15
ITEMS_PER_CLASS = 45


@dataclass(frozen=True)
class Case:
    name: str
    kind: str  # table, features or pixels
    teaches: bool  # if not, no default has seen it
    sizes: tuple[int, ...]  # training rows per class


def _cases(kind: str, sizes: tuple[int, ...], teaching: str, held_out: str) -> Iterator[Case]:
    for teaches, names in ((True, teaching), (False, held_out)):
        yield from (Case(name, kind, teaches, sizes) for name in names.split())


CASES = [
    *_cases(
        "table",
        (10, 30),
        "segmentation pendigits movement_libras dna yeast sonar australian page_blocks "
        "ann_thyroid analcatdata_authorship phoneme wine_quality_red",
        "mfeat_factors dermatology cmc kr_vs_kp texture ecoli credit_g magic",
    ),
    *_cases("features", (3, 10), "banking77 banking77-later lfw", "hwu64 snips clothing"),
    *_cases("pixels", (5,), "usps yale", "digits orl"),
]


def table(name: str) -> tuple[pd.DataFrame, list[str]]:
    """With its categorical columns."""
    folder = cache_folder() / "pmlb"
    codes = pd.read_csv(folder / "index.csv", index_col="name")["categorical"].fillna("")[name]
    frame = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t").drop_duplicates()
    return frame.reset_index(drop=True), codes.split("|") if codes else []


def data_of(case: Case) -> dict[str, Any]:
    """The section `data` of a study."""
    if case.kind == "table":
        frame, categorical = table(case.name)
        numbers = [name for name in frame if name not in ("target", *categorical)]
        return {"source": frame, "label": "target", "categorical": categorical, "keep": numbers}
    if case.kind == "pixels":
        return pixels(case.name)
    if case.name in ("lfw", "clothing"):
        own = {"backbone": IMAGE_BACKBONE, "image_size": 112}
        return {"source": str(photographs(case.name))} | own
    return {"source": texts(case.name), "label": "label", "text": "text", "backbone": TEXT_BACKBONE}


def pixels(name: str) -> dict[str, Any]:
    if name == "orl":
        return {"source": str(cache_folder() / "orl" / "att_faces.tgz"), "image_size": 32}
    if name in ("lfw", "clothing"):
        return {"source": str(photographs(name)), "image_size": 28, "colour": "grey"}
    if name == "omniglot":
        archive = cache_folder() / "omniglot" / "images_background_small1.zip"
        return {"source": str(archive), "class_level": 2, "image_size": 28}
    return {"source": name}


def texts(name: str) -> pd.DataFrame:
    frame = pd.read_csv(cache_folder() / name.removesuffix("-later") / "train.csv")
    frame.columns = pd.Index(["text", "label"])
    first = 2 * MOST_CLASSES * name.endswith("-later")
    classes = frame["label"].unique()[first : first + MOST_CLASSES]
    frame = frame[frame["label"].isin(classes)].sample(frac=1, random_state=0)
    return frame.groupby("label").head(ITEMS_PER_CLASS).reset_index(drop=True)


def photographs(name: str) -> Path:
    """A folder with some images of each of the largest classes."""
    folder = WORK / name
    if folder.exists():
        return folder
    by_class = defaultdict(list)
    for path, content in _archived(name):
        by_class[Path(path).parent.name].append((path, content))
    for label in sorted(by_class, key=lambda label: -len(by_class[label]))[:MOST_CLASSES]:
        (folder / label).mkdir(parents=True)
        for path, content in sorted(by_class[label])[:ITEMS_PER_CLASS]:
            (folder / label / Path(path).name).write_bytes(content)
    return folder


def _archived(name: str) -> Iterator[tuple[str, bytes]]:
    if name == "clothing":
        with zipfile.ZipFile(cache_folder() / "clothing" / "clothing-96.zip") as photos:
            yield from ((n, photos.read(n)) for n in photos.namelist() if not n.endswith("/"))
        return
    with tarfile.open(cache_folder() / "lfw" / "lfw3d.tgz") as faces:
        yield from ((m.name, faces.extractfile(m).read()) for m in faces if m.isfile())
