"""What the Classifier and the Regressor share: everything but their targets."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, Self

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from zoo import layers, models
from zoo.serving.servable import Servable
from zoo.training.stopping import KeepBest

from ..base import Task, copy_of, own_randomness
from .reader import Reader
from .series import Series, by_name
from .stacking import stack
from .texts import Texts
from .training import Folds, Plan, Trainer

_READERS = {kind.name: kind for kind in (Series, Texts)}
_OWN = ("auto", "dense")


def _kind_of(X: Any) -> Any:
    """The reader for this input: texts if any row is one."""
    rows = np.asarray(X)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X
    listed = np.iterable(rows) and len(getattr(rows, "shape", ())) < 2
    return Texts if listed and any(isinstance(one, str) for one in rows) else Series


def _plain(X: Any) -> Any:
    return np.asanyarray(X) if hasattr(X, "__array__") and not hasattr(X, "iloc") else X


def _columns_of(X: Any, kind: type) -> dict[str, Any]:
    """What scikit-learn expects an estimator to remember of a table."""
    found = {}
    if kind is Series and len(getattr(X, "shape", ())) == 2:
        found["n_features_in_"] = X.shape[1]
    if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
        found["feature_names_in_"] = X.columns.to_numpy(object)
    if isinstance(X, list | tuple) and isinstance(X[0], pd.DataFrame):
        found["channels_"] = X[0].columns.astype(str).to_numpy(object)
    return found


class SequenceEstimator(Task):
    """Subclasses turn targets into standardised columns, and summed scores into outputs."""

    _labels: bool  # whether the targets are classes
    _reader: Reader
    _bias: np.ndarray
    weights_: dict[str, float]

    def __init__(
        self,
        model: str | Callable[..., keras.Model] = "auto",
        seed: int = 0,
        *,
        budget: float = 1.0,
        callbacks: Any = None,
        strategy: Any = None,
        checkpoint: str | os.PathLike | None = None,
        verbose: bool = True,
    ) -> None:
        self.model, self.seed, self.budget, self.callbacks = model, seed, budget, callbacks
        self.strategy, self.checkpoint, self.verbose = strategy, checkpoint, verbose

    def _targets(self, y: Any, warm: bool) -> tuple[np.ndarray, dict[str, Any]]:
        """Standardised (rows, outputs) columns, and the attributes that undo that."""
        raise NotImplementedError

    def _outputs(self, scores: Any) -> dict[str, Any]:
        """What an export gives for summed scores."""
        raise NotImplementedError

    @own_randomness
    def fit(self, X: Any, y: Any, *, warm_start: bool = False) -> Self:
        """`warm_start` fine-tunes a fitted model's networks, with its scaling and vocabulary."""
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        X, warm, strategy = _plain(X), warm_start and hasattr(self, "models_"), self._begin()
        trainable = callable(self.model) or self.model in _OWN or self._entry().trainable
        kind: Any = type(self._reader) if warm else _kind_of(X)
        raw = self._checked(X) if warm else kind.parse(X)
        targets, attributes = self._targets(y, warm)
        if len(targets) != len(raw) or len(raw) < 2:
            raise ValueError(
                f"X has {len(raw)} sample(s) and y has {len(targets)}. Pass one target for each "
                "sequence, and at least two sequences."
            )
        rng = np.random.default_rng(self.seed)
        reader = kind(dict(self._reader.arrays)) if warm else kind.learn(raw, rng)
        sequences, earlier = reader.sequences(raw), list(self.models_.values()) if warm else []
        plan = Plan.of(reader, sequences.lengths, self.budget)
        if earlier:
            plan = dataclasses.replace(plan, networks=len(earlier), rate=plan.rate / 4)
        deciles = np.argsort(np.argsort(targets[:, 0])) * 10 // len(targets)
        strata = targets.argmax(1) if self._labels else deciles
        folds = Folds(strata, plan.networks, np.random.default_rng(self.seed))
        scores = reader.fit_linear(raw, targets, folds, self._labels) if self.model in _OWN else {}

        networks = {}
        if trainable:
            with strategy.scope():
                shape = (sequences.values.shape[1:], targets.shape[1])
                networks = {
                    f"network_{index}": copy_of(earlier[index])
                    if earlier
                    else self._network(reader, *shape)
                    for index in range(len(folds.held))
                }
                trainer = Trainer(
                    copy_of(networks["network_0"]), plan, sequences, targets, self._labels
                )
            scores["network"] = self._train_each(networks, trainer, folds)[folds.judged]

        counts = np.bincount(strata, minlength=targets.shape[1]) if self._labels else None
        weights, bias = stack(scores, targets[folds.judged], counts)
        if not warm:
            for name in {"n_features_in_", "feature_names_in_", "channels_"} & vars(self).keys():
                delattr(self, name)
            attributes |= _columns_of(X, kind)
        self._keep(networks, reader, weights, bias, attributes)
        return self

    def _train_each(self, networks: dict, trainer: Trainer, folds: Folds) -> np.ndarray:
        """Returns each held-out row's scores from the network that held it out."""
        scores, source = np.zeros_like(trainer.y), [trainer.x.values, trainer.x.lengths, trainer.y]
        for index, (name, (rows, held)) in enumerate(zip(networks, folds, strict=True)):
            trainer.start_from(networks[name])
            stop = KeepBest({name: trainer.model}, noise=len(held) ** -0.5, patience=4)
            data = trainer.data(rows, held, [self.seed, index])
            self._train(name, trainer.model, source=source, callbacks=[stop], **data)
            trainer.predict(held, scores)
            networks[name].set_weights(trainer.model.get_weights())
        return scores

    @property
    def reads_text(self) -> bool:
        return isinstance(getattr(self, "_reader", None), Texts)

    def _entry(self) -> Any:
        return models.entry(str(self.model), shape="many_to_one")

    def _keep(self, networks: dict, reader: Reader, weights: dict, bias: Any, rest: dict) -> None:
        self.models_, self._reader, self.weights_, self._bias = networks, reader, weights, bias
        for name, value in rest.items():
            setattr(self, name, value)
        self._traced = {}

    def _network(self, reader: Reader, step: tuple, outputs: int) -> keras.Model:
        inputs, x = reader.network(step)
        if self.model not in _OWN:
            build = self.model if callable(self.model) else self._entry().builder
            return models.Network(inputs, build(tuple(x.shape[1:]), outputs)(x))
        states = None
        if self.model == "auto":
            states = layers.Bidirectional(layers.GRU(48, return_sequences=True), name="rnn")(x)
        x = keras.layers.Dropout(0.3 if self._labels else 0.0, name="dropout")(
            reader.pool(x, states)
        )
        return models.Network(inputs, keras.layers.Dense(outputs, name="head")(x))

    def _scores(self, raw: Any) -> tuple[Any, dict[str, Any]]:
        """The weighted sum of the models' scores, and each of them."""
        read = self._reader.read(raw)
        each = self._reader.linear(read) if self.weights_.keys() - {"network"} else {}
        if self.models_:
            outputs = [model(read["sequence"], training=False) for model in self.models_.values()]
            each["network"] = tf.add_n(outputs) / len(outputs)
        total = tf.zeros((tf.shape(raw)[0], 1)) + self._bias
        return sum((self.weights_[name] * scores for name, scores in each.items()), total), each

    def _checked(self, X: Any) -> Any:
        self._require_fitted()
        X, width = _plain(X), getattr(self, "n_features_in_", None)
        if width and len(getattr(X, "shape", ())) == 2 and X.shape[1] != width:
            raise ValueError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {width} "
                "features as input. Pass series of other lengths as a list."
            )
        names = getattr(self, "feature_names_in_", None)
        if names is not None and isinstance(X, pd.DataFrame) and list(X.columns) != list(names):
            raise ValueError("The feature names should match those that were passed during fit.")
        if hasattr(self, "channels_") and isinstance(X, list | tuple):
            X = by_name(X, self.channels_)
        return self._reader.check(X)

    def _run(self, X: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        raw = self._checked(X)
        if not len(raw):
            raise ValueError("X has 0 samples. Pass at least one.")
        if not self._traced:
            self._traced["scores"] = self._reader.traced(self._scores)
        return self._reader.run(self._traced["scores"], raw, np.arange(len(raw)))

    def servable(self, format: str) -> Servable:
        self._require_fitted()
        self._saved_model_only(format)
        reader = self._reader

        def reference(x: np.ndarray) -> dict[str, Any]:
            return self._outputs(tf.constant(self._run(x)[0]))

        about = "Raw texts." if reader.name == "texts" else "Raw values; NaN is missing or padding."
        card = {"kind": type(self).__name__.lower(), "notes": about}
        if self._labels:
            card["classes"] = self.classes_.tolist()
        return Servable(
            lambda x: self._outputs(self._scores(x)[0]),
            [reader.spec],
            lambda *arguments: [reader.example(*arguments)],
            reference,
            list(self.models_.values()),
            card,
            tolerance=1e-3,
        )

    def _fitted_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        state: dict[str, Any] = {"reader": self._reader.name, "weights": self.weights_, "plain": {}}
        arrays = {f"reader_{name}": array for name, array in self._reader.arrays.items()}
        for name, value in vars(self).items():
            if name.endswith("_") and name not in ("models_", "weights_"):
                if np.asarray(value).dtype != object:
                    arrays[name] = value
                elif all(isinstance(one, str | int | float | np.number) for one in value):
                    state["plain"][name] = value.tolist()
                else:
                    raise ValueError(
                        f"Labels such as {value[-1]!r} cannot be saved. Use texts, numbers or "
                        "NumPy dates."
                    )
        return state, arrays | {"bias": self._bias}

    def _restore(self, networks: dict, state: dict[str, Any], arrays: dict[str, Any]) -> None:
        own = {n.removeprefix("reader_"): x for n, x in arrays.items() if n.startswith("reader_")}
        rest = {name: x if x.ndim else x.item() for name, x in arrays.items() if name.endswith("_")}
        rest |= {name: np.array(values, object) for name, values in state["plain"].items()}
        self._keep(networks, _READERS[state["reader"]](own), state["weights"], arrays["bias"], rest)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
