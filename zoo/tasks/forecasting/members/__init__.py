"""The members of the ensemble. A pretrained network, a trained one and a baseline are peers."""

from .baselines import BASELINES, Baseline
from .foundation import Pretrained
from .linear import Linear
from .member import Member, Prediction
from .trained import Trained

KINDS: dict[str, type[Member]] = {
    kind.__name__: kind for kind in (Baseline, Linear, Pretrained, Trained)
}
__all__ = [
    "BASELINES",
    "KINDS",
    "Baseline",
    "Linear",
    "Member",
    "Prediction",
    "Pretrained",
    "Trained",
]
