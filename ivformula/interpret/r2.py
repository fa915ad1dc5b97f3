"""The shares of variance that a model explains, at each of its levels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ivformula.errors import OptionError
from ivformula.interpret.draws import Joint, Quantity, summarize_over_draws
from ivformula.interpret.outcomes import OutcomeSpread
from ivformula.interpret.own import PersonParameters
from ivformula.interpret.tables import COLUMNS
from ivformula.interpret.within import WithinPersons, mean_over_persons
from ivformula.language.supplied_scope import in_density, refuse_supplied
from ivformula.noted_table import NotedTable
from ivformula.results.dsem import refuse_dsem
from ivformula.results.measured import notes_on_scale

if TYPE_CHECKING:
    from ivformula.results.fit import Fit

_WITHIN = "the share of a person's variance over time that predictors and trends explain, averaged over persons"
_WITH_INERTIA = "the same, counting also what carries over from earlier occasions"
_BETWEEN = "the share of the variance between persons that person-level predictors explain"
_UNPREDICTED = "0, since the model has no predictor there"
_OUTCOME = "the share of the outcome's variance that its predictors explain"
_LATENT = "the share explained of the logistic variable behind the categories"


class _Shares(NotedTable):
    """A share that the formula makes zero is printed among the notes, where it cannot pass for an estimate."""

    def _parts(self) -> list[tuple[str, pd.DataFrame]]:
        estimated = self[self.ne(0).any(axis=1)]
        return [("", estimated)] if len(estimated) else []


def r2(fit: Fit) -> pd.DataFrame:
    """R squared: estimate, se, lower and upper (95%).

    The rows are "within" and, with ar() or car(), "within + inertia"; then each parameter that differs by person,
    named as in sd[...]; then each person-level outcome.
    """
    design, residuals = fit._prepared.design, fit._compiled.residuals
    refuse_supplied("r2()", *in_density(fit.formula))
    refuse_dsem(design, "r2()")
    parameters = PersonParameters(design, fit._prepared.recipe.layouts)
    within = WithinPersons(parameters, residuals)
    outcomes = [OutcomeSpread(outcome, parameters, residuals) for outcome in design.outcomes]
    has_within = design.series.response.family != "ssd" and within.repeated.any()

    def shares(joint: Joint) -> Iterator[Quantity]:
        if has_within:
            parts = within.parts(joint)
            total = np.where(within.repeated[:, None], parts.explained + parts.residual, np.nan)
            yield Quantity("within", _WITHIN, mean_over_persons(parts.explained / total))
            if parts.phi:
                share = (parts.explained + parts.carried_over) / total
                yield Quantity("within + inertia", _WITH_INERTIA, mean_over_persons(share))
        for name, own in parameters.with_effects():
            explained, total = parameters.variances(own, joint)
            yield Quantity(name, _BETWEEN, np.where(explained == 0, 0.0, explained / total))
        for spread in outcomes:
            _, explained, total = spread(joint)
            meaning = _LATENT if spread.outcome.family in ("binary", "ordinal") else _OUTCOME
            yield Quantity(spread.outcome.name, meaning, explained / total)

    rows = summarize_over_draws(fit, shares, *within.cost)
    if not rows:
        raise OptionError(
            f"{fit.formula} has no R squared: that within persons needs repeated, normal answers, and nothing in the "
            "model differs by person. Add (1 | id) for the share explained between persons."
        )
    rows = [(name, meaning if any(figures) else _UNPREDICTED, figures) for name, meaning, figures in rows]
    names, meanings, figures = zip(*rows, strict=True)
    table = _Shares(list(figures), pd.Index(names, name="variance of"), COLUMNS)
    table.notes = [
        f"{', '.join(name for name, its, _ in rows if its == meaning)}: {meaning}."
        for meaning in dict.fromkeys(meanings)
    ] + notes_on_scale(design)
    return table
