"""Many rows take no more memory than a block of them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from tests.models.small import classes_of_rows, studied
from tests.own_data import call


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its short texts become wide rows."""
    folder, rng = tmp_path_factory.mktemp("texts"), np.random.default_rng(0)
    texts = [" ".join(f"{word:x}" for word in rng.integers(2**30, size=12)) for _ in range(60)]
    pd.DataFrame({"text": texts, "label": [*"ab"] * 30}).to_csv(folder / "t.csv", index=False)
    data = {"source": str(folder / "t.csv"), "text": "text"}
    model = studied(folder, data, {"raw": {"preprocess": {"pca": "none"}}}).model("raw")
    return model.enrol([], [], strangers=[text[::-1] for text in texts])


def peak_of(work, rows):
    tracemalloc.start()
    try:
        work(["a1"] * rows)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["predict", "identify"])
def test_more_texts_take_no_more_memory(model, name):
    assert peak_of(getattr(model, name), 4096) < 1.2 * peak_of(getattr(model, name), 2048)


@pytest.mark.system
def test_files_that_are_written_in_blocks_hold_every_row(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = studied(tmp_path, {"source": classes_of_rows(3, 20, 0)}, {"lda": {}}).model("lda")
    model.save("model")
    np.save("new.npy", x := classes_of_rows(3, 3000, seed=1)[0])
    z = model.transform(x)
    for out, read in (("z.npy", np.load), ("z.csv", pd.read_csv), ("z.parquet", pd.read_parquet)):
        assert call(capsys, "embed", "model", "new.npy", "--out", out)[0] == 0
        np.testing.assert_array_equal(read(out).astype(np.float32), z)
    for others, own in ((x[:1], z[:1]), (x[::-1], z[::-1])):
        distances = np.linalg.norm(z - own, axis=1)
        np.testing.assert_allclose(model.verify(x, others).distance, distances, atol=1e-4)
