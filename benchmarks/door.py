"""Whom a door admits that was built with `goal: identify`, on the ORL faces.

python benchmarks/door.py ORL     # the folder with a subfolder for each of the 40 people

Each draw gives 34 people to a study, enrols 2 more, and keeps 4 as strangers. Three photographs of
each member are set aside as queries. The study has one split and no search.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import Sheet
from PIL import Image
from scipy.ndimage import gaussian_filter

import drtstudy
from drtstudy.models.fitted import Model

DRAWS = 20
FAR = 0.05
STUDIED = 34
NEW = 2
EXAMPLES = 7
SIZE = (53, 64)  # width and height, as a study of the folder reads them
BLURS = (0, 1, 2)
EXPORTS: dict[str, dict[str, Any]] = {
    "raw": {"method": "raw"},
    "lda": {"method": "lda"},
    "lda --refit": {"method": "lda", "refit": True},
    "drt": {"method": "drt"},
}
STUDY = {"goal": "identify", "methods": ["raw", "lda", "drt"], "splits": 1, "replicates": 1}
STUDY |= {"search": {"trials": 0}, "stress": {}}


def read_faces(folder: Path) -> np.ndarray:
    """As (people, photographs, height, width)."""
    people = sorted(path for path in folder.iterdir() if path.is_dir())
    return np.array(
        [[Image.open(file).resize(SIZE) for file in sorted(own.glob("*.pgm"))] for own in people]
    )


def labelled(faces: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(faces), first + np.arange(len(faces)).repeat(faces.shape[1])


def doors(faces: np.ndarray, folder: Path) -> Iterator[tuple[str, Model]]:
    data = labelled(faces[:STUDIED, :EXAMPLES], 0)
    study = STUDY | {"data": {"source": data}}
    results = drtstudy.run(study, folder / "study", in_process=True, progress=False, report=False)
    new = labelled(faces[STUDIED : STUDIED + NEW, :EXAMPLES], STUDIED)
    for name, options in EXPORTS.items():
        yield name, drtstudy.export(results.folder, folder / name, data=data, **options).enrol(*new)


def shares(door: Model, faces: np.ndarray) -> list[float]:
    """Members named, new members named, strangers let in, and the door's own bound on those."""
    found = []
    for first, last in ((0, STUDIED), (STUDIED, STUDIED + NEW)):
        x, y = labelled(faces[first:last, EXAMPLES:], first)
        found.append((door.identify(x, FAR)["class"] == y).mean())
    strangers = np.concatenate(faces[STUDIED + NEW :])
    return [*found, door.identify(strangers, FAR)["class"].notna().mean(), door.highest_far(FAR)]


def main(source: Path) -> int:
    sheet = Sheet()
    everyone = read_faces(source)
    found = defaultdict(list)
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        faces = np.array([rng.permutation(own) for own in rng.permutation(everyone)])
        with tempfile.TemporaryDirectory() as scratch:
            for name, door in doors(faces, Path(scratch)):
                for blur in BLURS:
                    blurred = gaussian_filter(
                        faces.astype(float), blur, mode="nearest", axes=(2, 3)
                    )
                    found[name, blur].append(shares(door, blurred))
    for (name, blur), draws in found.items():
        members, new, strangers, bound = 100 * np.array(draws).T
        detail = (
            f"of strangers, at most {strangers.max():.1f}%, and above the stated "
            f"{bound.mean():.0f}% in {(strangers > bound).sum()} of {DRAWS}; {members.mean():.0f}% "
            f"of members ({members.min():.0f} to {members.max():.0f}); {new.mean():.0f}% of the new"
        )
        sheet.note(f"{name}, blur {blur}", f"{strangers.mean():.1f}%", detail)
    return sheet.status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
