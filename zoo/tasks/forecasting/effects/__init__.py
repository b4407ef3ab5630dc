"""The effects of covariates and holidays: found by regression, taken out of the history, and put
back into the forecast of what is left."""

from .applying import Effects, base_of
from .estimating import fit_effects

__all__ = ["Effects", "base_of", "fit_effects"]
