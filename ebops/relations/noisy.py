"""Relations in which features are noisy measurements of the labels, so that filling is empirical Bayes.

Such a relation predicts through two priors, one learnt from each side, which Dytso and Poor mix by γ.
"""

import numpy as np

from ebops.bayes.count_priors import CountPrior, Robbins
from ebops.bayes.estimates import Observations
from ebops.bayes.gaussian_priors import GaussianPrior
from ebops.bayes.paper import EmpiricalScore, KernelScore
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Floats
from ebops.relations.base import Relation

Prior = GaussianPrior | CountPrior
Estimator = Prior | KernelScore | EmpiricalScore | Robbins


class NoisyRelation(Relation, frozen=True, eq=False):
    def prior_from_features(self, rows: Observations, rng: np.random.Generator) -> Prior:
        raise NotImplementedError

    def prior_from_labels(self, labels: Floats, context: Floats, rng: np.random.Generator) -> Prior:
        raise NotImplementedError

    def published_estimators(self, features: Floats, labels: Floats | None) -> tuple[Estimator, Estimator | None]:
        """The paper's own estimators, from the features and from the labels."""
        raise NotImplementedError

    def raw_estimate(self, rows: Observations) -> Floats | None:
        """The labels as the features alone would give them, with no prior, if that has a meaning."""
        raise NotImplementedError

    def refitted(self, prior: Prior, pairs: Sides, known: Floats | None) -> tuple["NoisyRelation", Prior]:
        """The relation and its `prior` from the features, as they would be had only these `pairs` been seen."""
        return self, prior
