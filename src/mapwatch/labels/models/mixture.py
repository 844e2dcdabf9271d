"""The default click model: pairs are a mixture of two classes, relevant and not.

The classes differ in clicks per exposure and in how satisfying their clicks are. Editorial grades
show the classes directly; without them, the fit finds the classes in the clicks. Rank enters only
through exposure, so being ranked high can never make a document look good.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from scipy.special import expit

from mapwatch.arrays import Bools, Floats, Ints, reduce_by
from mapwatch.labels.classes import (
    PRIOR_ODDS,
    fit_classes,
    pull_of_query,
    variance_among_queries,
    weigh_views,
)
from mapwatch.labels.pairs import Totals, subset
from mapwatch.labels.position import PositionBias, fit_position_bias
from mapwatch.labels.signals import Signals, fit_signals
from mapwatch.labels.views import ClickRate, Satisfaction, Stopping, View

NOT_RELEVANT_UP_TO = 0.2
LEAST_EXPOSURE = 3  # In impressions at the top rank.
LEAST_GRADED = 30  # Of each class, to calibrate on.
LEAST_FOR_ONE_CLICK = 500  # Well-exposed pairs behind the fit, before one click can be trusted.
_FITTED_PAIRS = 3000


@dataclass(frozen=True)
class Mixture:
    bias: PositionBias
    signals: Signals
    log_odds: float = PRIOR_ODDS
    parameters: tuple[Floats, ...] = ()  # One for each view.
    query_variance: float = 0.0
    shift: float = 0.0
    weights: tuple[float, ...] = ()  # One for each view, and one for the query's other documents.
    exposed_pairs: int = 0
    calibration_pairs: int = 0

    @property
    def views(self) -> list[View]:
        logged = (Satisfaction(*entry) for entry in self.signals.scales.items())
        return [ClickRate(), Stopping(), *logged]

    @property
    def prior(self) -> float:
        """The probability of a pair with no evidence."""
        return float(expit(self.log_odds + self.shift))

    def statistics(self, evidence: pa.Table) -> dict[str, Floats]:
        return {"exposure": self.bias.of(evidence), **self.signals.statistics(evidence)}

    def learn(self, sample: Totals, graded: Totals, truth: Floats) -> Self:
        usable, is_relevant = (
            np.flatnonzero(~np.isnan(truth) & (graded["exposure"] >= 1)),
            truth > 0,
        )
        if np.bincount(is_relevant[usable], minlength=2).min() < LEAST_GRADED:
            usable = usable[:0]
        exposed = np.flatnonzero(sample["exposure"] >= LEAST_EXPOSURE)
        known, unknown = subset(graded, _thin(usable)), subset(sample, _thin(exposed))
        log_odds, parameters = fit_classes(self.views, known, is_relevant[_thin(usable)], unknown)
        model = replace(self, log_odds=log_odds, parameters=parameters, exposed_pairs=len(exposed))
        variance = variance_among_queries(model._surprise(model._log_ratios(sample)), sample)
        model = replace(model, query_variance=variance, weights=(1.0,) * (len(parameters) + 1))
        if not len(usable):
            return model
        shift, weights = weigh_views(model._clues(graded)[:, usable], is_relevant[usable])
        return replace(model, shift=shift, weights=weights, calibration_pairs=len(usable))

    def probability(self, totals: Totals) -> Floats:
        clues = zip(self.weights, self._clues(totals), strict=True)
        odds = self.log_odds + self.shift + sum(weight * clue for weight, clue in clues)
        probability: Floats = expit(odds)
        return probability

    def decide(self, totals: Totals, probability: Floats) -> tuple[Bools, Bools]:
        query = totals["query"].astype(np.int64)
        most_trials, most_exposure = (
            reduce_by(np.maximum, query, totals[name], int(query.max(initial=0)) + 1, 0)[query]
            for name in ("trials", "exposure")
        )
        has_several = np.minimum(totals["votes"], totals["people"]) >= 2
        has_one = (totals["votes"] == 1) & (totals["clicks"] == 1) & (most_trials >= 3)
        has_support = has_several | (has_one & (self.exposed_pairs >= LEAST_FOR_ONE_CLICK))
        # Clicks miss good results low on the page, which flatters the ranker, and so does each
        # lucky result at the top. The more of its query's attention a result had, the surer it
        # must be: from even odds up to nine to one.
        needed = 0.5 + 0.4 * totals["exposure"] / (most_exposure + 5)
        return (
            has_support & (probability >= needed),
            (totals["exposure"] >= LEAST_EXPOSURE) & (probability <= NOT_RELEVANT_UP_TO),
        )

    def describe(self) -> dict[str, float]:
        described = {
            "calibration_pairs": float(self.calibration_pairs),
            "share_relevant": self.prior,
            "query.variance": self.query_variance,
            "query.weight": self.weights[-1],
        }
        for view, own, weight in zip(self.views, self.parameters, self.weights[:-1], strict=True):
            described |= {
                f"{view.name}.level": float(own[0]),
                f"{view.name}.gap": float(np.exp(own[1])),
                f"{view.name}.tightness": float(np.exp(own[2])),
                f"{view.name}.weight": weight,
            }
        return described

    def _clues(self, totals: Totals) -> Floats:
        """What each view, and then the rest of its query, adds to each pair's log-odds."""
        ratios = self._log_ratios(totals)
        others = pull_of_query(self._surprise(ratios), totals, self.query_variance)
        return np.vstack([ratios, others])

    def _surprise(self, log_ratios: Floats) -> Floats:
        surprise: Floats = expit(self.log_odds + log_ratios.sum(axis=0)) - expit(self.log_odds)
        return surprise

    def _log_ratios(self, totals: Totals) -> Floats:
        """For each view, how much likelier each pair's evidence is if it is relevant."""
        fits = zip(self.views, self.parameters, strict=True)
        return np.vstack([np.diff(v.likelihood(v.counts(totals), own), axis=0) for v, own in fits])


def fit(evidence: pa.Table, pair: Ints) -> Mixture:
    return Mixture(fit_position_bias(evidence, pair), fit_signals(evidence))


def _thin(rows: Ints) -> Ints:
    return rows[:: len(rows) // _FITTED_PAIRS + 1]
