"""Pool the series' evidence: each has the common effects plus its own, and both are shrunk.

How far is learned from the evidence itself, by MacKay's updates of the prior variances.
"""

import dataclasses

import numpy as np

from zoo._types import Array

from .evidence import Evidence

_ROUNDS = 12
_FIRST_COMMON, _FIRST_OWN = 0.25, 0.01  # variances to start from
_LEAST_VARIANCE = 1e-12
_FAMILY_SAY = 0.25  # in a column's common variance, beside up to 1 for the column itself
_OWN_DOUBT = 2.0  # series' worth of belief that an effect is the same in all of them


@dataclasses.dataclass
class Pool:
    common: Array
    error: Array  # the standard error of each
    own_variance: Array

    def effects_of(self, evidence: Evidence) -> Array:
        precision = evidence.precision + np.diag(1 / self.own_variance)
        return self.common + np.linalg.solve(
            precision, evidence.score - evidence.precision @ self.common
        )

    def subset(self, kept: Array) -> "Pool":
        return Pool(self.common[kept], self.error[kept], self.own_variance[kept])


def pool(evidence: list[Evidence], families: Array, plausible: Array) -> Pool:
    """No prior is wider than `plausible`, or half of that for a series' own part."""
    precisions = np.stack([one.precision for one in evidence])
    scores = np.stack([one.score for one in evidence])[..., None]
    common_variance = np.full(len(families), _FIRST_COMMON)
    own_variance = np.full(len(families), _FIRST_OWN if len(evidence) > 1 else _LEAST_VARIANCE)

    def by_family(values: Array) -> Array:
        return np.bincount(families, values)[families]

    for _ in range(_ROUNDS):
        own_covariances = np.linalg.inv(precisions + np.diag(1 / own_variance))
        passed_on = own_covariances / own_variance[:, None]  # what own effects leave to the common
        precision = (passed_on @ precisions).sum(axis=0)
        covariance = np.linalg.inv(precision + np.diag(1 / common_variance))
        common = covariance @ (passed_on @ scores).sum(axis=0)[:, 0]

        settled = np.clip(1 - covariance.diagonal() / common_variance, 0, 1)
        of_family = by_family(common**2) / np.maximum(by_family(settled), 1e-9)
        common_variance = (common**2 + _FAMILY_SAY * of_family) / (settled + _FAMILY_SAY)
        common_variance = common_variance.clip(_LEAST_VARIANCE, plausible**2)
        if len(evidence) > 1:
            own = (own_covariances @ (scores - (precisions @ common)[..., None]))[..., 0]
            settled = 1 - np.diagonal(own_covariances, axis1=1, axis2=2) / own_variance
            own_variance = by_family((own**2).sum(0)) / (by_family(settled.sum(0)) + _OWN_DOUBT)
            own_variance = own_variance.clip(_LEAST_VARIANCE, plausible**2 / 4)
    return Pool(common, np.sqrt(np.abs(covariance.diagonal())), own_variance)
