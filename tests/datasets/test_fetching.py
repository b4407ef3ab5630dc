import functools
import hashlib
import http.server
import threading

import numpy as np
import pooch
import pytest

import zoo
from zoo.datasets.manifest import MANIFEST, Source


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A data set called toy, on a loopback server, with an empty cache."""
    (tmp_path / "a.txt").write_bytes(b"abc")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files = {"a.txt": hashlib.sha256(b"abc").hexdigest()}
        monkeypatch.setitem(
            MANIFEST, "toy", Source(f"http://127.0.0.1:{server.server_port}", "", files)
        )
        monkeypatch.setattr(pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv("ZOO_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path / "a.txt"
        server.shutdown()


def test_download_once(served):
    assert zoo.datasets.fetch("toy", "a.txt").read_bytes() == b"abc"
    served.unlink()
    assert zoo.datasets.fetch("toy", "a.txt").read_bytes() == b"abc"


def test_a_wrong_file_is_refused(served, monkeypatch):
    served.write_bytes(b"abd")
    with pytest.raises(ValueError, match="set ZOO_DATA"):
        zoo.datasets.fetch("toy", "a.txt")
    monkeypatch.setenv("ZOO_DATA", str(served.parent))
    with pytest.raises(ValueError, match="missing"):
        zoo.datasets.fetch("toy", "a.txt")


def test_mnist(real_data):
    (x, y), (x_test, y_test) = zoo.datasets.mnist()
    assert (x.shape, x_test.shape, x.max()) == ((60_000, 28, 28), (10_000, 28, 28), 1)
    assert (y[:3].tolist(), y_test[:3].tolist()) == ([5, 0, 4], [7, 2, 1])


@pytest.mark.parametrize(("ahead", "published"), [(1, 0.020211), (10, 0.256974)])
def test_sine_series_gives_the_published_naive_error(ahead, published):
    series = zoo.datasets.sine_series(10_000, 50 + ahead)[7000:9000]
    assert np.mean((series[:, 50:] - series[:, 49:50]) ** 2) == pytest.approx(published, abs=1e-6)
