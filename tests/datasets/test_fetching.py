import functools
import hashlib
import http.server
import re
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
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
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


@pytest.mark.parametrize("stable", [True, False])
def test_a_wrong_file_is_refused(served, monkeypatch, stable):
    monkeypatch.setitem(MANIFEST, "toy", MANIFEST["toy"]._replace(stable=stable))
    served.write_bytes(b"abd")
    with pytest.raises(ValueError, match=r"has changed.*set ZOO_DATA"):
        zoo.datasets.fetch("toy", "a.txt")
    assert not list(served.parent.glob("cache/toy/*"))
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


def test_an_origin_may_pack_a_file_another_way(served, monkeypatch):
    source = MANIFEST["toy"]._replace(
        files={"a.gz": MANIFEST["toy"].files["a.txt"]},
        origin=lambda _: "a.txt",
        digest=MANIFEST["cmudict"].digest,
    )
    monkeypatch.setitem(MANIFEST, "toy", source)
    assert zoo.datasets.fetch("toy", "a.gz").read_bytes() == b"abc"


def test_sizes_are_the_published_ones(real_data):
    (x, y), (x_test, _) = zoo.datasets.ucr_uea("JapaneseVowels")
    assert (len(x), len(x_test), x[0].shape[1], len(set(y))) == (270, 370, 12, 9)
    assert len(zoo.datasets.rt_polarity()[0]) == 10_662 and len(zoo.datasets.tatoeba()) == 142_787
    sounds = {sound for _, said in zoo.datasets.cmudict() for sound in said.split()}
    assert len(sounds) == 39 and zoo.datasets.fsdd()["test"].sum() == 300


def test_pairs_that_share_a_text_share_a_group():
    groups = zoo.datasets.linked_groups(
        ["Va !", "va!", "Cours", "x", "go"], ["Go", "Run", "run.", "y", "z"]
    )
    assert groups[0] == groups[1] == groups[2] and len(set(groups)) == 3


def test_scenes_keep_left_out_pairs_apart():
    images, labels = np.arange(10.0)[:, None, None] + np.ones((2, 2)), np.arange(10)
    known, unknown = (zoo.datasets.scenes(images, labels, 300, out) for out in (False, True))
    assert not {*map(frozenset, known.digits)} & {*map(frozenset, unknown.digits)}
    row = next(row for row, text in enumerate(unknown.captions) if text == "a seven above a two")
    assert unknown.images[row, :, 1].tolist() == [8, 8, 3, 3]


def test_every_repository_is_pinned_to_a_commit():
    for name, source in MANIFEST.items():
        for file in source.files if "github" in source.url else ():
            assert re.search("/[0-9a-f]{40}[/.]", f"{source.url}/{source.origin(file)}"), name


def test_cmapss(real_data):
    training, test = zoo.datasets.cmapss()
    assert (training.shape, len(test)) == ((20_631, 27), 13_096)
    assert not training.groupby("engine")["remaining"].last().any()
    assert test.groupby("engine")["remaining"].last().tolist()[:3] == [112, 98, 69]
