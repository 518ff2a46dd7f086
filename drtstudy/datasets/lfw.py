"""Labeled Faces in the Wild (Huang, Ramesh, Berg and Learned-Miller), in grey."""

import tarfile
import zlib
from pathlib import Path, PurePosixPath

import numpy as np

from drtstudy.data.dataset import Dataset, from_arrays
from drtstudy.datasets.downloads import cache_folder, cached_file, damaged

FRONTALISED = "lfw/lfw3d.tgz"  # Hassner, Harel, Paz and Enbar's edition; used if it is there
FUNNELED = (
    "lfw/lfw-funneled.tgz",
    "https://ndownloader.figshare.com/files/5976015",
    "b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a",
)
FUNNELED_FACE = (78, 70, 172, 195)  # left, top, right and bottom in its 250×250 pictures
VIEW_2 = (
    "lfw/pairs.txt",
    "https://ndownloader.figshare.com/files/5976006",
    "ea42330c62c92989f9d7c03237ed5d591365e89b3e649747777b70e692dc1592",
)


def load_lfw() -> Dataset:
    """Each person's pictures are in the order of their numbers, which pairs files rely on."""
    path = cache_folder() / FRONTALISED
    if not path.is_file():
        path = cached_file(*FUNNELED)
    try:
        faces = _read_faces(path)
        for person, number in faces:
            if number > 1 and (person, number - 1) not in faces:
                raise ValueError(f"it lacks picture {number - 1} of {person}")
        keys = sorted(faces)
        return from_arrays(np.stack([faces[key] for key in keys]), np.array([p for p, _ in keys]))
    except (OSError, EOFError, ValueError, tarfile.TarError, zlib.error) as error:
        raise damaged(path, error) from None


def _read_faces(path: Path) -> dict[tuple[str, int], np.ndarray]:
    from PIL import Image

    faces = {}
    with tarfile.open(path, "r|gz") as archive:  # read as a stream: nothing is unpacked to disk
        for member in archive:
            name = PurePosixPath(member.name)
            if member.isfile() and name.suffix == ".jpg" and not name.name.startswith("."):
                person, _, number = name.stem.rpartition("_")
                grey = Image.open(archive.extractfile(member) or path).convert("L")
                face = grey.crop(FUNNELED_FACE) if grey.size == (250, 250) else grey
                faces[person, int(number)] = np.asarray(face)
    return faces
