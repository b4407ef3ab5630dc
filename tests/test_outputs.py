"""Results are all written or none, and failures end in one message."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from zoo._io.failures import plain_errors
from zoo._io.outputs import results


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
