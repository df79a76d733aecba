"""The effects in plain sentences that could go into a paper: an estimate, an interval and one p."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan

import numpy as np

from analysis.formatting import factor_title, level_title, p_phrase
from analysis.psychometric import MEANINGS, Estimate
from analysis.psychometric.design import Effect, Steps
from analysis.psychometric.effects import Effects
from analysis.psychometric.evidence import OUT_OF_RANGE
from analysis.psychometric.pooling import Comparison, holm
from lab_common.phrases import counted, series
from lab_common.psychometric.curve import to_level

ALPHA = 0.05
# With up to this many effects, as three factors give, each gets a sentence. With more, the
# interactions that are not significant share one.
_MAX_EFFECT_SENTENCES = 7


def effect_sentences(effects: Effects) -> list[str]:
    """Describe the results at the first criterion, which is a level of accuracy such as 75%.

    The first item says who was tested, and each of the others describes an effect.
    """
    writer = _Writer(effects, effects.options.criteria[0])
    if not effects.design.levels:
        return [writer.observers(), writer.only_threshold()]
    tests = {effect.name: effects.test(effect, writer.criterion) for effect in effects.effects}
    sentences = [writer.observers()]
    non_significant = []
    for effect in effects.effects:
        found = tests[effect.name]
        shows_nothing = writer.p(found) > ALPHA and not found.p_equivalence <= ALPHA
        if len(tests) > _MAX_EFFECT_SENTENCES and len(effect.levels) > 1 and shows_nothing:
            non_significant.append(writer.p(found))
        else:
            sentences.append(writer.effect(effect, found))
    if non_significant:
        rest = counted(len(non_significant), "remaining interaction")
        least = p_phrase(min(non_significant))
        sentences.append(f"Of the {rest}, none was significant (the least {least}).")
    return sentences


@dataclass(frozen=True)
class _Writer:
    """Composes the sentences about the thresholds at one criterion."""

    effects: Effects
    criterion: float

    @cached_property
    def _sizes(self) -> dict[tuple, int]:
        return self.effects.group_sizes(self.criterion)

    @property
    def _total(self) -> int:
        return sum(self._sizes.values())

    def p(self, found: Comparison) -> float:
        """The p value to report: the population's or, with only one observer, that observer's."""
        return found.p_own if self._total == 1 else found.p_population

    def observers(self) -> str:
        options, between = self.effects.options, self.effects.design.between
        sentence = (
            f"Thresholds at {100 * self.criterion:g}% {'yes' if options.yes_no else 'correct'} "
        )
        sentence += f"were measured in {counted(self._total, 'observer', 'one')}"
        if self._total == 1:
            sentence += ", for whom alone the intervals and tests hold"
        elif between:
            sizes = (
                f"{', '.join(map(level_title, between, group, strict=True))}: {size}"
                for group, size in self._sizes.items()
            )
            sentence += f" ({'; '.join(sizes)})"
        statuses = [one.evidence[self.criterion].status for one in self.effects.functions]
        if beyond := sum(status in OUT_OF_RANGE for status in statuses):
            sentence += (
                f". Of the {len(statuses)} thresholds, {beyond} lay outside the levels tested"
            )
        return sentence + "."

    def only_threshold(self) -> str:
        found = self.effects.mean((), self.criterion)
        if found.status != "ok":
            return f"The threshold could not be estimated: {MEANINGS[found.status]}."
        value = to_level(found.own, self.effects.options)[0]
        return f"The threshold was {value:#.3g} ({self._interval(found)})."

    def effect(self, effect: Effect, found: Comparison) -> str:
        factors = series(map(factor_title, effect.levels))
        noun = f"{'effect' if len(effect.levels) == 1 else 'interaction'} of {factors}"
        among = [level_title(f, level) for f, levels in effect.among.items() for level in levels]
        where = f" (for {series(among)} only)" if among else ""
        p, test = self.p(found), p_phrase(self.p(found))
        if isnan(p):
            verdict, test = f"The {noun} could not be tested", ""
        elif p <= ALPHA:
            is_main = len(effect.levels) == 1
            verdict = f"Thresholds depended on {factors}" if is_main else f"There was an {noun}"
        elif found.p_equivalence <= ALPHA:
            verdict = f"Any {noun} was smaller than {self._margin}"
            test = f"test of equivalence, {p_phrase(found.p_equivalence)}"
        else:
            verdict = f"There was no significant {noun}"

        if len(effect.steps) == 1:
            if not (detail := self._ratio(effect, found, "they" if p <= ALPHA else "thresholds")):
                return f"The {noun} could not be estimated{where}: {_why_not(found)}."
            return f"{verdict}{where}: {detail}{self._brackets(found, test)}."
        if test.startswith("p") and not isnan(found.f[0]):
            test = "F({1:.1f}, {2:.1f}) = {0:.2f}, ".format(*found.f) + test
        sentence = f"{verdict}{where}{self._brackets(found, test, interval=False)}."
        return sentence + (self._levels(effect, p <= ALPHA) if len(effect.levels) == 1 else "")

    def _ratio(self, effect: Effect, found: Comparison, thresholds: str) -> str:
        """The size of an effect in words, as in "they were 1.50 times as high for A as for B".

        Each of the effect's factors must have just two values. The text is empty if nothing is
        known of the size, not even that it is above or below some limit.
        """
        *inner, last = effect.levels
        *inner_steps, step = effect.steps[0]
        if not (comparative := self._comparative(found, "large" if inner else "high")):
            return ""
        subject = f"{thresholds} were"
        if len(inner) == 1:
            top, bottom = (level_title(inner[0], level) for level in inner_steps[0])
            subject = (
                f"the ratio of {top} to {bottom} was"
                if self._is_ratio
                else f"{top} minus {bottom} was"
            )
        elif inner:
            subject = f"the interaction of {series(map(factor_title, inner))} was"
        top, bottom = (level_title(last, level) for level in step)
        return (
            f"{subject} {comparative} for {top} {'as' if self._is_ratio else 'than'} for {bottom}"
        )

    def _levels(self, effect: Effect, differ: bool) -> str:
        """Sentences that compare each value of a factor, such as each classifier, with a baseline.

        If the factor had a significant effect (`differ`), the baseline is the value with the lowest
        thresholds, and each pair is tested. Otherwise it is the first value, and no pair is tested.
        """
        ((factor, levels),) = effect.levels.items()
        ratios = self.effects.ratios(effect, self.criterion)
        corrected = holm(
            np.array([self.p(found) if differ else np.nan for found in ratios.values()])
        )
        base = _lowest(ratios) if differ else levels[0]
        parts, shown = [], []
        for (((top, bottom),), found), p in zip(ratios.items(), corrected, strict=True):
            other, found = (top, found) if base == bottom else (bottom, _inverse(found))
            if base in (top, bottom) and (comparative := self._comparative(found, "high")):
                brackets = self._brackets(found, "" if isnan(p) else p_phrase(p))
                parts.append(f"{comparative} for {level_title(factor, other)}{brackets}")
                shown.append(p)
        if not parts:
            return ""
        name = level_title(factor, base)
        if not differ or np.isnan(shown).all():
            return f" Relative to {name}, thresholds were {series(parts)}."
        caveat = "" if all(p <= ALPHA for p in shown) else " in this sample"
        return (
            f" They were lowest for {name}{caveat}, and {series(parts)}. These p values have "
            f"Holm's correction for {counted(int(np.isfinite(corrected).sum()), 'pair')}."
        )

    @property
    def _is_ratio(self) -> bool:
        return self.effects.options.scale == "log"

    @property
    def _margin(self) -> str:
        margin = self.effects.options.margin
        return (
            f"a factor of {np.exp(margin):.3g}"
            if self._is_ratio
            else f"a difference of {margin:.3g}"
        )

    def _estimate(self, found: Comparison) -> Estimate:
        limits = found.own if self._total == 1 else found.population
        return Estimate(*to_level([found.own.value, *limits[1:]], self.effects.options))

    def _comparative(self, found: Comparison, adjective: str) -> str:
        """A phrase such as "1.50 times as high" or "over 2.00 times as high", or "" if unknown."""
        value, low, high = self._estimate(found)
        bounds = {"above_range": (low, "over "), "below_range": (high, "under ")}
        value, side = bounds.get(found.status, (value, ""))
        if isnan(value):
            return ""
        if self._is_ratio:
            return f"{side}{value:#.3g} times as {adjective}"
        if value < 0 and side != "over ":
            return f"lower by {'over ' if side else ''}{-value:#.3g}"
        return f"higher by {side}{value:#.3g}"

    def _interval(self, found: Comparison) -> str:
        _, low, high = self._estimate(found)
        confidence = f"{100 * self.effects.options.confidence:g}%"
        if found.status in ("above_range", "below_range"):
            return f"{confidence} confidence bound"
        if isnan(low):
            return "too few observers for an interval"
        return f"{confidence} CI {low:#.3g} to {high:#.3g}"

    def _brackets(self, found: Comparison, test: str, *, interval: bool = True) -> str:
        """The interval and test in parentheses, with n if some observers are missing."""
        is_known = interval and found.status in ("ok", "above_range", "below_range")
        parts = [self._interval(found) if is_known else "", test]
        if found.n_observers not in (0, self._total):
            parts.append(f"n = {found.n_observers}")
        return f" ({', '.join(filter(None, parts))})" if any(parts) else ""


def _why_not(found: Comparison) -> str:
    if found.status == "not_converged":
        return MEANINGS[found.status]
    return "too many thresholds are missing, or lie far outside the levels"


def _lowest(ratios: Mapping[Steps, Comparison]) -> object:
    """The factor's value, such as "svm", that has the lower threshold in the most pairs."""
    wins: Counter[object] = Counter()
    for ((top, bottom),), found in ratios.items():
        if found.status != "unbounded":
            wins[top if found.own.value < 0 or found.status == "below_range" else bottom] += 1
    return wins.most_common(1)[0][0]


def _inverse(found: Comparison) -> Comparison:
    """The same comparison the other way round: B against A in place of A against B."""
    own, population = (Estimate(-e.value, -e.high, -e.low) for e in (found.own, found.population))
    if found.status == "above_range":
        found = replace(found, status="below_range")
    elif found.status == "below_range":
        found = replace(found, status="above_range")
    return replace(found, own=own, population=population)
