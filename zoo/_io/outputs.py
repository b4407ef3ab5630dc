"""Write a file or folder so that it is either whole or not there, and never costs an older one."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """Give a temporary path of the same name, and move it to `path` if the block succeeds."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{path.name}.", suffix=".partial", dir=path.parent))
    draft, earlier = staging / path.name, staging / f"{path.name}.earlier"
    try:
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        elif path.is_dir():  # a folder cannot be renamed over another
            path.rename(earlier)
        draft.replace(path)
    finally:
        if earlier.exists() and not path.exists():
            earlier.rename(path)
        shutil.rmtree(staging, ignore_errors=True)


@contextlib.contextmanager
def results(folder: Path) -> Iterator[Callable[[str], Path]]:
    """Give a function from a name in `folder` to its draft. None is renamed until all are written.

    Two runs into one folder take turns here, so it never holds some results of each.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as drafts:
        if os.name == "posix":
            import fcntl

            drafts.callback(os.close, lock := os.open(folder, os.O_RDONLY))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lambda name: drafts.enter_context(replacing(folder / name))


def writable_folder(path: str | os.PathLike) -> Path:
    """Find out before long work, and without making it, whether results can go to this folder."""
    path = Path(path)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(
            f"Cannot write to {path}: {nearest} is not a writable folder. Change --out."
        )
    return path
