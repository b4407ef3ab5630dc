"""What all tasks share: training options, saving, copying and display."""

import abc
import copy
import html
from pathlib import Path
from typing import Any, Self

import keras
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from zoo._io.outputs import Draft, results
from zoo._types import Config, PathLike
from zoo.serving.servable import Servable
from zoo.training.driver import Callbacks, Driver, Strategy, copy_of

from . import registry, saving
from .saving import Saved

_OF_ONE_RUN = ("callbacks", "strategy", "checkpoint")  # settings that are never saved
_SHARED_BY_COPIES = ("callbacks", "strategy")  # they cannot be copied
_SET_BY_SCIKIT_LEARN = ("_metadata_request", "_skl")  # how those attributes' names begin


def require_tensorflow(subject: str) -> None:
    backend = keras.backend.backend()
    if backend != "tensorflow":
        raise ValueError(
            f"{subject} needs Keras's TensorFlow backend, and Keras is running on {backend}. Set "
            "KERAS_BACKEND=tensorflow before Keras is imported."
        )


def lasting(settings: Config) -> Config:
    """The settings that a saved task keeps."""
    return {name: settings[name] for name in settings if name not in _OF_ONE_RUN}


class Task(BaseEstimator, abc.ABC):
    """A scikit-learn estimator around Keras models. Every task takes these options:

    seed: the same seed and data give the same model.
    budget: scales the number of training steps; 1 is the default effort.
    callbacks: Keras callbacks for each network's training.
    strategy: a `tf.distribute` strategy, or a name for `zoo.strategy`.
    checkpoint: a folder from which an interrupted `fit` on the same data resumes.
    verbose: show progress on standard error.

    A subclass trains through `_driver()`, and writes `_to_saved`, `_from_saved` and `servable`.
    Loading, pickling and copying all go through those hooks. It is fitted once it has `models_`,
    which may be empty.
    """

    seed: int
    budget: float
    callbacks: Callbacks | None
    strategy: Strategy
    checkpoint: PathLike | None
    verbose: bool
    models_: dict[str, keras.Model]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        registry.register(cls)

    @abc.abstractmethod
    def servable(self, format: str) -> Servable:
        """What `zoo.export` writes."""

    @abc.abstractmethod
    def _to_saved(self) -> Saved:
        """All that was learned. A subclass's keyword arguments here are the options of `save`."""

    @abc.abstractmethod
    def _from_saved(self, saved: Saved) -> None:
        """Become fitted. `saved.version` tells an older folder, which is to be migrated."""

    def _to_copy(self) -> Saved:
        """What a pickle or a deep copy takes, where that is more than `save` keeps by default."""
        return self._to_saved()

    def _facts(self) -> dict[str, object]:
        """The rows that a notebook shows of a fitted task, below its settings."""
        return {}

    def save(self, path: PathLike, **options: Any) -> Path:
        """Write a folder that `zoo.load` opens. An earlier task there is replaced."""
        path = Path(path)
        self._require_fitted()
        saving.check_destination(path)
        with results(path) as draft:
            self.draft_into(path, draft, **options)
        return path

    def draft_into(self, path: Path, draft: Draft, **options: Any) -> None:
        """`save`, as one part of a larger set of `results`."""
        settings = lasting(self.get_params(deep=False))
        for name, value in settings.items():
            if callable(value):  # a builder: the networks that it made are saved
                settings[name] = getattr(value, "__name__", "custom")
        kind = registry.name_of(type(self))
        saving.write(path, draft, kind, settings, self._to_saved(**options))

    def _driver(self) -> Driver:
        """Check the training options, and give the driver for one `fit`."""
        require_tensorflow(f"zoo.{type(self).__name__}")
        if not 0 < self.budget < float("inf"):
            raise ValueError(f"Expected budget > 0, received {self.budget!r}; 1 is the default.")
        return Driver(
            self.seed,
            strategy=self.strategy,
            callbacks=self.callbacks,
            checkpoint=self.checkpoint,
            verbose=self.verbose,
        )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted. Call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "models_")

    def __sklearn_clone__(self) -> Self:
        """scikit-learn's own clone, but for the settings that copies share."""
        shared = {name: getattr(self, name) for name in _SHARED_BY_COPIES}
        stand_in = object.__new__(type(self))
        stand_in.__dict__.update(self._unlearned() | dict.fromkeys(shared))
        return BaseEstimator.__sklearn_clone__(stand_in).set_params(**shared)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        for name in _SHARED_BY_COPIES:
            memo[id(getattr(self, name))] = getattr(self, name)
        saved = self._to_copy() if self.__sklearn_is_fitted__() else None
        for model in saved.models.values() if saved else ():
            memo[id(model)] = copy_of(model)
        twin.__setstate__(copy.deepcopy({"unlearned": self._unlearned(), "saved": saved}, memo))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Devices cannot go to another process, nor can callbacks that hold a trained model."""
        unlearned = self._unlearned()
        if not isinstance(self.strategy, str):
            unlearned["strategy"] = None
        if not self.__sklearn_is_fitted__():
            return {"unlearned": unlearned, "saved": None}
        return {"unlearned": unlearned | {"callbacks": None}, "saved": self._to_copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state["unlearned"])
        if state["saved"] is not None:
            self._from_saved(state["saved"])

    def _unlearned(self) -> dict[str, Any]:
        """The attributes that do not come from `fit`."""
        return {
            name: value
            for name, value in vars(self).items()
            if name.strip("_") == name or name.startswith(_SET_BY_SCIKIT_LEARN)
        }

    def _repr_html_(self) -> str:
        fitted = self.__sklearn_is_fitted__()
        facts = lasting(self.get_params(deep=False))
        if fitted:
            weights = sum(model.count_params() for model in self.models_.values())
            facts["networks"] = f"{len(self.models_)}, with {weights:,} weights"
            facts |= self._facts()
        rows = "".join(
            f"<tr><th>{html.escape(name)}</th><td>{html.escape(str(value))}</td></tr>"
            for name, value in facts.items()
        )
        title = f"{type(self).__name__}, {'fitted' if fitted else 'not fitted'}"
        return f"<table><caption>{html.escape(title)}</caption>{rows}</table>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _saved_model_only(self, format: str) -> None:
        if format != "saved_model":
            raise ValueError(
                f"This {type(self).__name__} reads raw text with TensorFlow's ops, so it exports "
                "as saved_model only. Its networks, in `models_`, can be exported one by one."
            )
