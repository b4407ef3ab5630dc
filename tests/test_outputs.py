"""Results are all written or none, and failures end in one message."""

import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from zoo._io.failures import plain_errors
from zoo._io.outputs import complete_results, replacing, results


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (OSError(28, "No space left on device"), 2, "No space left"),
        (MemoryError(), 2, "out of memory"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_failure_leaves_the_earlier_results(error, status, message, tmp_path, capsys):
    (tmp_path / "a").write_text("earlier")
    with pytest.raises(SystemExit) as stop, plain_errors("zoo"), results(tmp_path) as draft:
        draft("a").write_text("later")
        draft("b").write_text("later")
        raise error
    assert stop.value.code == status and message in capsys.readouterr().err
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "earlier"}


def test_two_runs_take_turns(tmp_path):
    def write(text):
        with results(tmp_path) as draft:
            for name in "abcdefgh":
                draft(name).write_text(text)

    for _ in range(10):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, "1234"))
        assert len({path.read_text() for path in tmp_path.iterdir()}) == 1


def write_all(folder, text):
    with results(folder) as draft:
        for name in ("a", "b", "model/c"):
            draft(name).write_text(text)


def contents(folder):
    return [path.read_text() for path in folder.rglob("[abc]") if ".partial" not in str(path)]


def killed_at_rename(count, work):
    """Whether `work`, in a process of its own, was killed before it had made so many renames."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    renames, rename = itertools.count(), Path.replace
    Path.replace = lambda *paths: os._exit(1) if next(renames) == count else rename(*paths)
    try:
        work()
    finally:
        os._exit(0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_rename_mixes_nothing_and_loses_nothing(tmp_path):
    for count in itertools.count():
        write_all(tmp_path, "earlier")
        assert sorted(os.listdir(tmp_path)) == ["a", "b", "model"]
        if not killed_at_rename(count, lambda: write_all(tmp_path, "later")):
            break
        assert len(set(contents(tmp_path))) <= 1
        complete_results(tmp_path)
        assert contents(tmp_path) == ["later" if count else "earlier"] * 3
    assert count == 7


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_drafts_of_killed_runs_do_not_pile_up(tmp_path):
    def write():
        with replacing(tmp_path / "a") as draft:
            draft.write_text("whole")

    assert all(killed_at_rename(0, write) for _ in range(3))
    assert len(list(tmp_path.glob("*.partial"))) == 1
    write()
    assert os.listdir(tmp_path) == ["a"]


def test_a_result_that_cannot_be_moved_leaves_them_all(tmp_path, monkeypatch):
    """As on Windows, when one is open in a spreadsheet."""
    write_all(tmp_path, "earlier")
    rename = Path.replace

    def refuse_a(source, target):
        if source == tmp_path / "a":
            raise PermissionError
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", refuse_a)
    with pytest.raises(PermissionError):
        write_all(tmp_path, "later")
    assert contents(tmp_path) == ["earlier"] * 3 and len(os.listdir(tmp_path)) == 3


def test_a_plan_that_came_with_a_folder_cannot_reach_outside_it(tmp_path):
    (tmp_path / "mine").write_text("kept")
    (tmp_path / "theirs/.zoo.partial").mkdir(parents=True)
    (tmp_path / "theirs/.zoo.partial/plan.json").write_text(json.dumps(["../mine"]))
    with pytest.raises(ValueError, match="outside"):
        complete_results(tmp_path / "theirs")
    assert (tmp_path / "mine").read_text() == "kept"
