import shutil
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from drtstudy.data.cache import derived_folder
from drtstudy.errors import InputError
from tests.own_data import face, faces, read, tiny_backbone

PIXELS = np.array([np.ravel(face(person, shot)) for person in range(3) for shot in range(4)])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return faces(tmp_path / "faces")


def test_colour_modes_rotation_and_stray_files_change_nothing(folder):
    upright, exif = face(0, 0), Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(folder / "p0/0.png", exif=exif)
    for shot, mode in enumerate(("RGB", "RGBA", "P"), 1):
        face(0, shot).convert(mode).save(folder / f"p0/{shot}.png")
    Image.fromarray(np.asarray(face(1, 0)).astype(np.uint16) * 257).save(folder / "p1/0.png")
    (folder / "p2/3.png").rename(folder / "p2/10.PNG")
    for stray in ("README.txt", "p1/notes.doc", "p1/.DS_Store", "p1/._0.png", "p2/Thumbs.db"):
        (folder / stray).write_text("no image")
    data = read(folder)
    assert (data.classes, data.shape) == (["p0", "p1", "p2"], (1, 20, 16))
    np.testing.assert_array_equal(data.x, PIXELS)
    assert data.notes == ['Left out as not images: "p1/notes.doc", "README.txt".']


def test_mixed_sizes_take_the_median_and_one_colour_image_makes_all_colour(folder):
    Image.new("RGB", (300, 100), (200, 10, 10)).save(folder / "p0/0.png")
    data = read(folder)
    assert data.shape == (3, 20, 16)
    np.testing.assert_array_equal(data.x[0].reshape(3, -1).mean(axis=1), [200, 10, 10])
    assert read(folder, image_size=[8], colour="grey").shape == (1, 8, 8)


def test_a_table_of_paths_and_an_archive_give_the_folders_data(folder, tmp_path):
    rows = [(f"faces\\p{p}\\{s}.png", f"p{p}", f"{p}-{s // 2}") for p in range(3) for s in range(4)]
    pd.DataFrame(rows, columns=["file", "who", "burst"]).to_csv(tmp_path / "list.csv", index=False)
    listed = read(tmp_path / "list.csv", label="who", group="burst")
    np.testing.assert_array_equal(listed.x, PIXELS)
    np.testing.assert_array_equal(listed.groups, np.arange(12) // 2)
    for kind in ("zip", "gztar"):
        archive = shutil.make_archive(tmp_path / "packed", kind, tmp_path, "faces")
        assert read(archive).fingerprint() == read(folder).fingerprint()
    (folder / "p1/2.png").unlink()
    with pytest.raises(InputError, match=r'list\.csv: row 8, column "file".*no such file'):
        read(tmp_path / "list.csv", label="who")


def test_train_and_test_folders_are_the_pools(tmp_path):
    faces(tmp_path / "train"), faces(tmp_path / "test", shots=2)
    data = read(tmp_path)
    assert (data.classes, data.test_rows) == (["p0", "p1", "p2"], 6)


@pytest.mark.parametrize("suffix", ["png", "jpg", "pgm", "bmp", "tif", "gif", "webp"])
def test_a_truncated_image_is_named(folder, suffix):
    face(0, 9, (80, 64)).save(path := folder / f"p1/cut.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=rf"cut\.{suffix} is not a readable image"):
        read(folder)


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_a_truncated_archive_is_named_and_leaves_nothing_in_the_cache(folder, tmp_path, kind):
    path = tmp_path / shutil.make_archive(tmp_path / "packed", kind, folder)
    for share in (0.5, 0.8):
        cut = path.with_name(f"cut{share}-{path.name}")
        content = path.read_bytes().rstrip(b"\0")
        cut.write_bytes(content[: int(share * len(content)) // 512 * 512])
        with pytest.raises(InputError, match=r"cut.*packed\..* cannot be unpacked"):
            read(cut)
    assert not list(derived_folder().iterdir())


def test_images_and_archives_past_a_limit_are_refused_from_their_headers(folder, tmp_path):
    (folder / "p0/huge.pgm").write_bytes(b"P5 13000 13000 255\n")
    with pytest.raises(InputError, match=r"huge\.pgm has more than 150 million pixels"):
        read(folder)
    member = tarfile.TarInfo("a/1.png")
    member.size = 65 * 2**30
    (tmp_path / "huge.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT))
    with pytest.raises(InputError, match="unpacks to more than 64 GiB"):
        read(tmp_path / "huge.tar")
    with zipfile.ZipFile(tmp_path / "out.zip", "w") as archive:
        archive.writestr("../a/1.png", "")
    with pytest.raises(InputError, match="outside its folder"):
        read(tmp_path / "out.zip")


def test_a_backbone_embeds_each_image_once_and_as_transformers_does(folder, tmp_path, caplog):
    import transformers

    model = tiny_backbone(tmp_path / "model")
    with caplog.at_level("INFO", "drtstudy"):
        first, again = (read(folder, backbone=str(model)) for _ in range(2))
    assert sum("Embedding images" in message for message in caplog.messages) == 1
    np.testing.assert_array_equal(first.x, again.x)
    processor = transformers.AutoImageProcessor.from_pretrained(model, backend="pil")
    inputs = processor(images=face(1, 0).convert("RGB"), return_tensors="pt")
    own = transformers.AutoModel.from_pretrained(model).eval()(**inputs).pooler_output
    np.testing.assert_allclose(first.x[4], own.detach().flatten(), atol=1e-5)

    face(2, 7).save(folder / "p0/0.png")
    assert not np.allclose(read(folder, backbone=str(model)).x[0], first.x[0])
    tiny_backbone(model, seed=1)
    assert not np.allclose(read(folder, backbone=str(model)).x[4], first.x[4])


def test_a_backbone_of_pickled_weights_or_with_code_of_its_own_is_refused(folder, tmp_path):
    model = tiny_backbone(tmp_path / "model")
    (model / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}'
    )
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="cannot be loaded as a backbone"):
        read(folder, backbone=str(model))
    assert not (tmp_path / "ran").exists()
    (model / "model.safetensors").rename(model / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        read(folder, backbone=str(model))
