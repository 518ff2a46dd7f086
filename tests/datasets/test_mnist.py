import functools
import gzip
import hashlib
import http.server
import threading

import numpy as np
import pytest

from drtstudy.datasets import mnist
from drtstudy.datasets.downloads import cache_folder, cached_file
from drtstudy.errors import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(7, 28, 28), dtype=np.uint8)
LABELS = np.array([3, 1, 4, 1, 5, 9, 2], dtype=np.uint8)


class Handler(http.server.SimpleHTTPRequestHandler):
    first_answers = ()

    def do_GET(self):
        if not self.first_answers:
            return super().do_GET()
        self.send_response(self.first_answers.pop(0))
        self.send_header("Content-Length", "0")
        return self.end_headers()


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A local server with a seven-image MNIST, and an empty cache."""
    served = tmp_path / "served"
    served.mkdir()
    checksums = {}
    for part, array in zip(
        mnist.SHA256, (IMAGES[:5], LABELS[:5], IMAGES[5:], LABELS[5:]), strict=True
    ):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
        content = gzip.compress(header + array.tobytes())
        (served / f"{part}-ubyte.gz").write_bytes(content)
        checksums[part] = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr("drtstudy.datasets.downloads.PAUSES", (0, 0))
    monkeypatch.setattr(Handler, "first_answers", [])
    handler = functools.partial(Handler, directory=served)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(mnist, "URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(mnist, "SHA256", checksums)
        monkeypatch.setenv("DRTSTUDY_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield served
        server.shutdown()


def test_files_are_downloaded_once(upstream):
    first = mnist.load_mnist()
    np.testing.assert_array_equal(first.x, IMAGES.reshape(7, 784))
    assert [int(first.classes[label]) for label in first.labels] == LABELS.tolist()
    assert (first.shape, first.test_rows) == ((1, 28, 28), 2)
    for file in upstream.iterdir():
        file.unlink()
    assert mnist.load_mnist().fingerprint() == first.fingerprint()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(b"junk"), "checksum"),
        (lambda file: file.unlink(), "answered 404"),
    ],
)
def test_a_failed_download_says_what_to_put_where_and_leaves_nothing(upstream, spoil, cause):
    spoil(upstream / "train-images-idx3-ubyte.gz")
    with pytest.raises(InputError, match=f"{cause}.*Save that file as .*mnist/train-images"):
        mnist.load_mnist()
    assert not list((cache_folder() / "mnist").iterdir())


@pytest.mark.parametrize("status", [200, 202, 503])
def test_an_empty_answer_is_tried_again_and_never_kept(upstream, status):
    name = "t10k-labels-idx1-ubyte.gz"
    Handler.first_answers += [status] * 5
    with pytest.raises(InputError, match=f"answered {status}"):
        cached_file("unchecked", mnist.URL + name, None)
    found = cached_file("unchecked", mnist.URL + name, None)
    assert found.read_bytes() == (upstream / name).read_bytes()


def test_a_damaged_file_in_the_cache_is_named(upstream):
    mnist.load_mnist()
    (cache_folder() / "mnist" / "t10k-labels-idx1-ubyte.gz").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"t10k-labels-idx1-ubyte\.gz is damaged"):
        mnist.load_mnist()


def test_the_real_files_load():
    if len(list(cache_folder().glob("mnist/*-ubyte.gz"))) < 4:
        pytest.skip("MNIST is not in the data cache")
    data = mnist.load_mnist()
    assert (data.x.shape, data.test_rows) == ((70_000, 784), 10_000)
    assert [data.classes[label] for label in data.labels[[0, 1, 2, 60_000, 60_001]]] == list(
        "50472"
    )
