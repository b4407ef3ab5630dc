"""Builders by name, with the traits that say which checks and tasks apply to each."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import keras

Builder = TypeVar("Builder", bound=Callable[..., keras.Model])


@dataclasses.dataclass(frozen=True)
class Entry:
    builder: Callable[..., keras.Model]
    shape: str = "many_to_one"  # by default; the other shapes take the previous outputs as well
    recurrent: bool = True  # takes the options that all recurrent builders share
    causal: bool = True  # no output depends on a later step
    any_length: bool = True  # accepts steps=None
    trainable: bool = True
    example_shape: tuple[int, ...] = (6, 3)

    @property
    def summary(self) -> str:
        return (self.builder.__doc__ or "").split("\n")[0]


_ENTRIES: dict[str, Entry] = {}


def register(**traits: Any) -> Callable[[Builder], Builder]:
    """Enrol a builder under its function's name. `traits` are the fields of `Entry`."""

    def enrol(builder: Builder) -> Builder:
        _ENTRIES[builder.__name__] = Entry(builder, **traits)
        return builder

    return enrol


def list_models() -> list[str]:
    """The registered names."""
    return list(_ENTRIES)


def entry(name: str, shape: str | None = None) -> Entry:
    """What is registered under a name; with `shape`, among the builders of that shape."""
    names = [name for name, found in _ENTRIES.items() if shape in (None, found.shape)]
    if name not in names:
        kind = f"{shape.replace('_', '-')} model" if shape and name in _ENTRIES else "model"
        raise ValueError(f"There is no {kind} called {name!r}. Choose from: {', '.join(names)}.")
    return _ENTRIES[name]


def build(name: str, input_shape: tuple, outputs: int | None = 1, **options: Any) -> keras.Model:
    """Call the builder of that name."""
    return entry(name).builder(input_shape, outputs, **options)
