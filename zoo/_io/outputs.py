"""Write files and folders so that a failure or a kill never costs the older ones.

Drafts are written to a hidden staging folder, under a lock. Once all are whole, a plan that lists
them is written beside them. From then on the replacement is certain: if this process is killed,
the next one to take the lock completes it.
"""

import contextlib
import errno
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from filelock import FileLock

from zoo._types import PathLike

Draft = Callable[[str], Path]  # from a result's name to the path where it is to be written
_RESULTS = "zoo"  # names the staging folder and the lock of `results`


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path of the same name, and move it to `path` if the block succeeds."""
    path = Path(path).resolve()
    with _Staging(path.parent, path.name).drafting() as draft:
        temporary = draft(path.name)
        yield temporary
        if not temporary.exists():
            raise FileNotFoundError(errno.ENOENT, "Nothing was written", str(path))


def results(folder: PathLike) -> contextlib.AbstractContextManager[Draft]:
    """Give a function from a name in `folder`, such as "model/task.json", to its draft.

    The results replace the earlier ones together, and other files stay. A name that is asked for
    and not written is removed. The name asked for last appears last. Two runs take turns, and the
    folder never holds some results of each.
    """
    return _Staging(Path(folder).resolve(), _RESULTS).drafting()


def complete_results(folder: Path) -> None:
    """Put in place the results of a run that was killed while it was doing so."""
    staging = _Staging(folder.resolve(), _RESULTS)
    if staging.plan.exists():
        with staging.locked():
            staging.settle()


def is_clutter(path: Path) -> bool:
    """Whether this was left by a file browser or by `results`, and so is nobody's work."""
    ours = (f".{_RESULTS}.partial", f".{_RESULTS}.lock")
    browsers = (".DS_Store", "Thumbs.db", "desktop.ini", ".directory", ".ipynb_checkpoints")
    return path.name in ours or path.name in browsers or path.name.startswith("._")


def writable_folder(path: PathLike) -> Path:
    """Find out before long work, and without making it, whether results can go to this folder."""
    path = Path(path)
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ValueError(
            f"Cannot write to {path}: {nearest} is not a writable folder. Change --out."
        )
    return path


class _Staging:
    """The drafts of some of a folder's contents."""

    def __init__(self, folder: Path, label: str) -> None:
        self.folder = folder
        self.root = folder / f".{label}.partial"
        self.lock = folder / f".{label}.lock"
        self.drafts = self.root / "new"
        self.earlier = self.root / "earlier"
        self.plan = self.root / "plan.json"
        self.cleared = self.root / "cleared"  # exists once the earlier results are out of the way

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with FileLock(self.lock):
            try:
                yield
            finally:
                with contextlib.suppress(OSError):  # on Windows, filelock removes it itself
                    self.lock.unlink()

    @contextlib.contextmanager
    def drafting(self) -> Iterator[Draft]:
        names: list[str] = []

        def draft(name: str) -> Path:
            if name not in names:
                names.append(name)
            path = self.drafts / name
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        self.folder.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self.settle()
            try:
                self.earlier.mkdir(parents=True)
                yield draft
                self._commit(names)
            finally:
                self.settle()

    def _commit(self, names: list[str]) -> None:
        for name in names:
            if (self.drafts / name).is_file() and (self.folder / name).is_dir():
                raise IsADirectoryError(errno.EISDIR, "Is a folder", str(self.folder / name))
        for path in filter(Path.is_file, self.drafts.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        if len(names) == 1 and (self.drafts / names[0]).is_file():
            self._place(names[0])  # one rename does it
            return
        unfinished = self.plan.with_suffix(".draft")
        unfinished.write_text(json.dumps(names))
        unfinished.replace(self.plan)

    def settle(self) -> None:
        """Carry out the plan if there is one, and remove the staging folder."""
        if self.plan.exists():
            names = json.loads(self.plan.read_text())
            if self.root.is_symlink() or not all(map(self._is_inside, names)):
                raise ValueError(f"{self.root} names files outside {self.folder}. Delete it.")
            if not self.cleared.exists():
                self._clear(names)
            for name in names:
                if (self.drafts / name).exists():
                    self._place(name)
            self.plan.unlink()
        shutil.rmtree(self.root, ignore_errors=True)

    def _is_inside(self, name: str) -> bool:
        paths = (self.folder / name, self.drafts / name, self.earlier / "0")
        inside = all(path.parent.resolve().is_relative_to(self.folder) for path in paths)
        return inside and ".." not in Path(name).parts

    def _clear(self, names: list[str]) -> None:
        """Move all the earlier results aside; or none, if one of them cannot be moved."""
        moves = [(self.folder / name, self.earlier / str(i)) for i, name in enumerate(names)]
        try:
            for place, aside in reversed(moves):
                if os.path.lexists(place):
                    place.replace(aside)
        except OSError:
            for place, aside in moves:
                if os.path.lexists(aside):
                    aside.replace(place)
            shutil.rmtree(self.root)
            raise
        self.cleared.touch()

    def _place(self, name: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.drafts / name).replace(self.folder / name)
