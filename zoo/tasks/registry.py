"""The kinds of task that a saved folder may name. Each subclass of `Task` enters itself."""

import inspect

import zoo

_KINDS: dict[str, type] = {}


def name_of(kind: type) -> str:
    """A bare name for zoo's own tasks. Any other has its module too, so that none can clash."""
    if kind.__module__.startswith("zoo."):
        return kind.__name__
    return f"{kind.__module__}.{kind.__qualname__}"


def register(kind: type) -> None:
    _KINDS[name_of(kind)] = kind


def find(name: str) -> type:
    """The task of this name. Nothing is imported for it but one of zoo's public names."""
    if name in zoo.__all__:
        getattr(zoo, name)
    if name not in _KINDS or inspect.isabstract(_KINDS[name]):
        raise ValueError(
            f"No task is called {name!r}. If it is your own, import its class first; if not, "
            "upgrade zoo."
        )
    return _KINDS[name]


def built_in() -> dict[str, type]:
    """All of zoo's own tasks."""
    for name in zoo.__all__:
        getattr(zoo, name)
    return {name: kind for name, kind in _KINDS.items() if name in zoo.__all__}
