"""Which folders are the classes, and how queries meet their gallery."""

import json

import numpy as np
import pytest
from PIL import Image

import drtstudy
from drtstudy.errors import InputError
from tests.own_data import call, face, faces, read
from tests.studies import only, prepared, run


def save(folder, people, shots):
    for person in people:
        (folder / f"p{person}").mkdir(parents=True)
        for shot in shots:
            noise = np.random.default_rng([person, shot]).integers(256, size=(20, 16))
            mixed = 0.3 * np.asarray(face(person, shot)) + 0.7 * noise
            Image.fromarray(mixed.astype(np.uint8)).save(folder / f"p{person}" / f"{shot}.png")


def study(folder, **more):
    return only("raw", data={"source": str(folder)}, train_per_class="all", replicates=1, **more)


def test_queries_are_sought_in_the_gallery_alone(tmp_path, capsys):
    source = tmp_path / "market"
    save(source / "train", range(8), range(3))
    save(source / "train_all", range(8), range(1))
    save(source / "query", range(8, 16), range(4))
    save(source / "gallery", range(8, 19), range(4, 6))
    plan = study(source, preprocess={"scale": "none"}, stress={"attack": {"size": 1e-9}})
    (row,) = run(plan, tmp_path / "out").summary().to_dict("records")
    data = drtstudy.load_data(drtstudy.load(tmp_path / "out"))
    assert set(data.classes) == {f"p{person}" for person in range(19)}
    gallery = ~data.queries & (np.arange(len(data.x)) >= 24)
    d = np.linalg.norm(data.x[data.queries, None] - data.x[gallery].astype(float), axis=2)
    hits = data.labels[gallery][d.argsort(axis=1)] == data.labels[data.queries, None]
    assert 0 < hits[:, 0].mean() < 1
    assert row["test_knn_accuracy"] == pytest.approx(hits[:, 0].mean())
    assert row["test_attack/1e-09"] == pytest.approx(hits[:, 0].mean())
    assert row["test_r_precision"] == pytest.approx(hits[:, :2].mean())
    assert run(plan, tmp_path / "out").complete
    call(capsys, "init", source, "--out", tmp_path / "study.yaml")
    assert "split_by: class" in (tmp_path / "study.yaml").read_text()


def test_a_setting_picks_the_level_of_the_classes(tmp_path):
    for alphabet in ("greek", "latin"):
        faces(tmp_path / alphabet)
    outer, inner = read(tmp_path), read(tmp_path, class_level=2)
    assert outer.classes == ["greek", "latin"]
    assert 'If the 6 inner ones, such as "greek/p0", are the classes' in outer.notes[0]
    assert (inner.classes[3], len(inner.classes), inner.notes) == ("latin/p0", 6, [])
    with pytest.raises(InputError, match="class_level is 3"):
        read(tmp_path, class_level=3)


def test_a_validation_folder_without_classes_is_refused(tmp_path):
    faces(tmp_path / "train"), faces(tmp_path / "test"), faces(tmp_path / "val" / "images")
    with pytest.raises(InputError, match=r'validation set is among .* It has "images"'):
        prepared(study(tmp_path, validation="cv"))


def test_a_study_whose_data_was_misread_opens_and_says_why_it_cannot_go_on(tmp_path):
    for alphabet in ("greek", "latin"):
        faces(tmp_path / "data" / alphabet)
    run(plan := study(tmp_path / "data"), tmp_path / "out")
    header = json.loads((tmp_path / "out/study.json").read_text())
    header["data"]["data"]["format"] = 4
    (tmp_path / "out/study.json").write_text(json.dumps(header))
    with pytest.raises(InputError, match=r'classes were "greek", "latin", and .* misread it'):
        run(plan, tmp_path / "out", overrides={"data.class_level": 2})
    assert drtstudy.load(tmp_path / "out").complete


@pytest.mark.system
def test_verify_names_each_pair(tmp_path, capsys):
    run(study(faces(tmp_path / "data", shots=15)), tmp_path / "out")
    drtstudy.export(tmp_path / "out", tmp_path / "model")
    lines = call(
        capsys, "verify", tmp_path / "model", tmp_path / "data/p1/3.png", tmp_path / "data"
    )
    line = lines[1].splitlines()[18]
    assert line.startswith("same: distance 0,")
    assert line.endswith('for "3.png" and "p1/3.png"')
