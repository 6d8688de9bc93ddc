"""Each feature is a Poisson or geometric count, whose parameter is its label."""

import numpy as np

from ebops.bayes import count_priors
from ebops.bayes.counts import CountModel, Geometric, Poisson, exposure_of
from ebops.bayes.estimates import Observations
from ebops.matching.sides import Sides
from ebops.numerics.arrays import Bools, Floats
from ebops.relations.base import Task
from ebops.relations.count_likelihood import CountLikelihood
from ebops.relations.noisy import Estimator, NoisyRelation, Prior


class Counts(NoisyRelation, frozen=True, eq=False, tag="counts"):
    model: CountModel

    @classmethod
    def fit(cls, task: Task) -> "Counts | None":
        """The user names the model, and it has nothing to fit."""
        options = task.options
        models: dict[str, CountModel] = {
            "poisson": Poisson(options.poisson_scale, options.poisson_background),
            "geometric": Geometric(),
        }
        return cls(models[options.model], source="given") if options.model in models else None

    def likelihood(self, sides: Sides, columns: Bools | None = None) -> CountLikelihood:
        return CountLikelihood(self.model, sides, columns)

    def prior_from_features(self, rows: Observations, rng: np.random.Generator) -> Prior:
        return count_priors.prior_from_counts(self.model, rows, rng)

    def prior_from_labels(self, labels: Floats, context: Floats, rng: np.random.Generator) -> Prior:
        return count_priors.prior_from_labels(self.model, labels, context)

    def published_estimators(self, features: Floats, labels: Floats | None) -> tuple[Estimator, Estimator | None]:
        from_labels = None if labels is None else count_priors.empirical_prior(self.model, labels)
        return count_priors.Robbins.of(self.model, features), from_labels

    def raw_estimate(self, rows: Observations) -> Floats:
        return self.model.label_of(rows.features / exposure_of(rows.exposure, len(rows))[:, None])
