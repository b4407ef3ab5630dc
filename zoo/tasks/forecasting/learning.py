"""What learns: from a panel and settings to a `Predictor`."""

import dataclasses

import keras
import numpy as np

from zoo import models
from zoo.evaluation.scores import naive_errors
from zoo.series.panel import Panel
from zoo.training.driver import Driver, copy_of

from .blending import Blend, Weights
from .effects import base_of, fit_effects
from .guards import SPARSE_SHARE
from .holdout import HeldOut, hold_out
from .judging import judge
from .layout import Layout
from .lessons import Lessons
from .members import Baseline, Linear, Member, Pretrained, Trained
from .network import network
from .predictor import Predictor
from .settings import Builder, Settings
from .tuning import fine_tune

_FEWEST_STEPS = 12  # over all series, before anything can be fitted
_STEPS_THAT_PAY = 20_000  # before a trained network adds to the pretrained one,
_STEPS_THAT_PAY_WITH_COVARIATES = 1_500  # unless it can read columns that no other member can
_LONGEST_PAYING_HORIZON = 1_000
_STEPS_JUDGED = 200_000  # of history that the pretrained network reads to be judged
_GUARDED_WINDOW = 512  # steps from which the rules in `guards` decide
_PLAIN_AVERAGE = "recent_average"
_BLENDED_BASELINES = ("naive", "seasonal_naive", "drift", "seasonal_drift", _PLAIN_AVERAGE)
_PRIOR_WITH_NETWORKS = {"pretrained": 0.65, "network": 0.25, "dense": 0.1}

Members = dict[str, Member]


@dataclasses.dataclass
class Learner:
    """One `fit`. It leaves what it assumed and chose in `notes`."""

    settings: Settings
    driver: Driver
    notes: list[str] = dataclasses.field(default_factory=list)

    def learn(self, panel: Panel) -> Predictor:
        settings = self.settings
        layout = Layout.of(panel, settings)
        base, predictor, certain = self._set_effects_aside(panel, layout)
        held = hold_out(base, settings.horizon)
        if settings.model == "pretrained":
            members, prior = self._pretrained_alone(base, layout)
        elif settings.model == "auto":
            members, prior = self._ensemble(base, layout, held, certain)
        else:
            members, prior = self._named(base, layout, held)
        predictor = self._assembled(predictor, members, prior)
        if settings.model == "pretrained" or not len(held.series):
            return predictor

        self._first_round(members, base, held, gentle=False)
        predictor.blend = self._judged(predictor, base, held, prior)
        self._second_round(members, base, held)
        return predictor

    def learn_more(self, earlier: Predictor, panel: Panel, seen: bool) -> Predictor:
        """Fine-tune a copy: its trained networks, or else its pretrained one.

        `seen` says that it was trained on the ends of these series, which then cannot judge it.
        """
        negatives = earlier.layout.negatives or bool((panel.y < 0).any())
        layout = dataclasses.replace(earlier.layout, negatives=negatives)
        with self.driver.building():
            members = {name: _copied(member) for name, member in earlier.members.items()}
        predictor = dataclasses.replace(earlier, layout=layout, members=members)
        base, notes = base_of(panel, predictor.effects, layout.season)
        self.notes += notes
        held = hold_out(base, layout.horizon)
        if not _can_be_fitted(held, layout):
            self.notes.append("The history is too short or too flat to fine-tune on.")
        elif not _trained(members):
            for member in members.values():
                if isinstance(member, Pretrained):
                    fine_tune(member, base, self.settings.budget, self.driver)
        else:
            if not seen:
                self._first_round(members, base, held, gentle=True)
                predictor.blend = self._judged(predictor, base, held, earlier.blend.median)
            self._second_round(members, base, held)
        return predictor

    def _set_effects_aside(
        self, panel: Panel, layout: Layout
    ) -> tuple[Panel, Predictor, list[int]]:
        """What is left to forecast; a predictor with no members yet; the columns sure to matter.

        A named model reads the covariates itself.
        """
        settings = self.settings
        effects, certain = fit_effects(panel, layout, settings.holidays, not settings.is_named)
        base, notes = base_of(panel, effects, layout.season)
        self.notes += notes
        blend = Blend({}, {}, {}, [], 1.0)
        return base, Predictor(layout, {}, blend, effects, self.settings.nonnegative), certain

    def _pretrained_alone(self, base: Panel, layout: Layout) -> tuple[Members, Weights]:
        with self.driver.building():
            member = Pretrained.of(base, layout, self.settings.window, thorough=False)
        return {"pretrained": member}, {"pretrained": 1.0}

    def _ensemble(
        self, base: Panel, layout: Layout, held: HeldOut, certain: list[int]
    ) -> tuple[Members, Weights]:
        with self.driver.building():
            members: Members = {
                "pretrained": Pretrained.of(base, layout, self.settings.window, thorough=True)
            }
        members |= {rule: Baseline(layout, {"rule": rule}) for rule in _BLENDED_BASELINES}
        if not _can_be_fitted(held, layout):
            return members, {"pretrained": 1.0}
        linear = Linear.fit(layout, held.known, self.driver.rng(3))
        if not _training_pays(base, layout):  # then the one dense layer is the dense baseline
            return members | {"dense": linear}, {"pretrained": 1.0}
        # Networks read only the planned columns that surely matter: on weak evidence, what they
        # make of a column changes with the seed.
        members["linear"] = linear
        members["network"] = self._untrained(base, layout, held, {"gru": "gru"}, certain)
        members["dense"] = self._untrained(base, layout, held, {"dense": "dense"}, certain)
        return members, _PRIOR_WITH_NETWORKS

    def _named(self, base: Panel, layout: Layout, held: HeldOut) -> tuple[Members, Weights]:
        builder = self.settings.model
        if callable(builder) or models.entry(builder).trainable:
            if _can_be_fitted(held, layout):
                planned = list(range(layout.columns("future")))
                member = self._untrained(base, layout, held, {"network": builder}, planned)
                return {"network": member}, {"network": 1.0}
            self.notes.append("The history is too short or too flat to train a network on.")
        return {"naive": Baseline(layout, {"rule": "naive"})}, {"naive": 1.0}

    def _untrained(
        self,
        base: Panel,
        layout: Layout,
        held: HeldOut,
        builders: dict[str, Builder],
        planned: list[int],
    ) -> Trained:
        future = [[part[column] for column in planned] for part in layout.scalers["future"]]
        layout = dataclasses.replace(layout, scalers=layout.scalers | {"future": future})
        member = Trained(layout, {"planned": planned})
        shapes = Lessons(member, base, held, self.settings.budget).shapes()
        with self.driver.building():
            for name, builder in builders.items():
                member.models[name] = network(name, builder, layout, shapes)
        return member

    def _assembled(self, predictor: Predictor, members: Members, prior: Weights) -> Predictor:
        """With the widest window of its members, and dates only if a network reads them."""
        widest = max(member.layout.window for member in members.values())
        layout = dataclasses.replace(
            predictor.layout,
            window=widest
            if self.settings.window or not self.settings.is_named
            else max(widest, _GUARDED_WINDOW),
            cycles=predictor.layout.cycles if _trained(members) else [],
        )
        lead = max(prior, key=prior.__getitem__)
        blend = Blend.alone(lead, len(layout.quantiles) // 2, members[lead].caution)
        return dataclasses.replace(predictor, layout=layout, members=members, blend=blend)

    def _judged(self, predictor: Predictor, base: Panel, held: HeldOut, prior: Weights) -> Blend:
        read = min(predictor.layout.window, np.median(base.lengths)) * predictor.layout.targets
        most = min(_STEPS_JUDGED / read, 4 * held.independent)
        plain = dataclasses.replace(predictor, effects=None)
        mean_prior = _prior_for_means(predictor.members, base, prior)
        return judge(plain, base, held.thinned(int(most)), prior, mean_prior)

    def _first_round(self, members: Members, base: Panel, held: HeldOut, gentle: bool) -> None:
        if trained := _trained(members):
            lessons = Lessons(trained[0], base, held, self.settings.budget)
            lessons.first_round(self.driver, _networks(trained), gentle)

    def _second_round(self, members: Members, base: Panel, held: HeldOut) -> None:
        if trained := _trained(members):
            lessons = Lessons(trained[0], base, held, self.settings.budget)
            lessons.second_round(self.driver, _networks(trained))
        for name, member in members.items():
            if isinstance(member, Linear):
                members[name] = Linear.fit(member.layout, base, self.driver.rng(3))


def _prior_for_means(members: Members, panel: Panel, prior: Weights) -> Weights:
    """A mean that is read off quantiles is rough where most of them are zero, and a plain average
    of sparse demand is hard to beat. So there the two start level."""
    zeros = np.count_nonzero(panel.y == 0) / np.count_nonzero(~np.isnan(panel.y))
    if zeros < SPARSE_SHARE or _PLAIN_AVERAGE not in members:
        return prior
    halved = {name: weight / 2 for name, weight in prior.items()}
    return halved | {_PLAIN_AVERAGE: halved.get(_PLAIN_AVERAGE, 0) + 0.5}


def _can_be_fitted(held: HeldOut, layout: Layout) -> bool:
    changes = np.maximum(held.known.lengths - 1, 0).sum()
    if changes < _FEWEST_STEPS or not len(held.series):
        return False
    return bool(np.isfinite(naive_errors(held.known, layout.season)).any())


def _training_pays(panel: Panel, layout: Layout) -> bool:
    steps = int(np.count_nonzero(~np.isnan(panel.y)))
    has_own_columns = layout.columns("past") or layout.columns("static")
    enough = _STEPS_THAT_PAY_WITH_COVARIATES if has_own_columns else _STEPS_THAT_PAY
    return steps >= enough and layout.horizon <= _LONGEST_PAYING_HORIZON


def _trained(members: Members) -> list[Trained]:
    return [member for member in members.values() if isinstance(member, Trained)]


def _networks(trained: list[Trained]) -> dict[str, keras.Model]:
    return {name: model for member in trained for name, model in member.models.items()}


def _copied(member: Member) -> Member:
    copies = {name: copy_of(model) for name, model in member.models.items()}
    return dataclasses.replace(member, models=copies)
