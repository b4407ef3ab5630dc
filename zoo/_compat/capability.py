"""Something that zoo can do only while a library's insides are as zoo expects."""

import contextvars
import random
import sys
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_LIBRARIES = ("keras", "tensorflow", "numba")
_LONGEST_CAUSE = 300  # characters: a compiler's error can run to pages
_being_checked: contextvars.ContextVar[frozenset["Capability"]] = contextvars.ContextVar(
    "being_checked", default=frozenset()
)


class CompatibilityWarning(UserWarning):
    """A library is not as zoo expects, so zoo takes a slower or plainer way."""


class Capability:
    """A check that runs once, on first use, and its verdict.

    Args:
        name: completes "zoo cannot use ...".
        check: tries the private names on a tiny case, and raises if one is missing or wrong. It
            runs eagerly, outside the caller's graph, tape and scopes. While it runs, this
            capability counts as working for the code that it calls.
        way_back: a sentence on what zoo does instead.
    """

    def __init__(self, name: str, check: Callable[[], object], way_back: str) -> None:
        self.name = name
        self.check = check
        self.way_back = way_back
        self.checked = False
        self.reason: str | None = None
        self._lock = threading.Lock()

    def why_not(self) -> str | None:
        """None if the capability works; otherwise the reason, with a warning the first time."""
        if self.checked or self in _being_checked.get():
            return self.reason
        with self._lock:
            if not self.checked:
                self.reason = self._run_check()
                self.checked = True
                if self.reason:
                    message = f"{self.reason}. {self.way_back}"
                    warnings.warn(message, CompatibilityWarning, stacklevel=2)
        return self.reason

    def works(self) -> bool:
        return self.why_not() is None

    def require(self) -> None:
        """For work that has no other way."""
        if reason := self.why_not():
            raise ValueError(f"{reason}. {self.way_back}")

    def _run_check(self) -> str | None:
        enclosing = _being_checked.get()

        def check() -> None:
            _being_checked.set(enclosing | {self})
            self.check()

        # Keras seeds its layers from this generator, and a seeded program must not notice a check.
        generator_state = random.getstate()
        try:
            # Graphs, tapes, scopes and Keras's counters of names all belong to a thread.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(check).result()
        except MemoryError:
            raise
        except Exception as error:  # a changed library can fail in any way
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:_LONGEST_CAUSE]
            return f"zoo cannot use {self.name} with {_versions()} ({cause})"
        finally:
            random.setstate(generator_state)
        return None


def expect(condition: object, what: str) -> None:
    """For checks. Unlike `assert`, this also runs under `python -O`."""
    if not condition:
        raise RuntimeError(f"expected {what}")


def _versions() -> str:
    loaded = [name for name in _LIBRARIES if name in sys.modules]
    return ", ".join(f"{name} {sys.modules[name].__version__}" for name in loaded)
