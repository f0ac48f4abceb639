"""The wording of an estimate, shared by the terminal output and the HTML report."""

from collections.abc import Iterator

from cryctl.review.estimation import MINUTES_PER_WINDOW
from cryctl.review.labels import UNSURE_LABEL
from cryctl.review.result import Agreement, DurationEstimate, IntervalEstimate

_NOT_AVAILABLE = "–"


def format_minutes(minutes: float | None) -> str:
    """Format minutes with one decimal, or two below one minute."""
    if minutes is None:
        return _NOT_AVAILABLE
    return f"{minutes:.2f}" if 0 < minutes < 1 else f"{minutes:.1f}"


def format_range(minutes: IntervalEstimate) -> str:
    """Format the confidence interval of a number of minutes."""
    return f"{format_minutes(minutes.low)} to {format_minutes(minutes.high)}"


def format_proportion(proportion: IntervalEstimate | None) -> str:
    """Format a proportion and its confidence interval as percentages."""
    if proportion is None:
        return "not estimable"
    low, value, high = (100 * x for x in (proportion.low, proportion.value, proportion.high))
    return f"{value:.0f} % ({low:.0f} to {high:.0f})"


def format_kappa(kappa: float | None) -> str:
    """Format Cohen's kappa."""
    return "undefined" if kappa is None else f"{kappa:z.2f}"


def list_findings(estimate: DurationEstimate) -> Iterator[str]:
    """Yield sentences on the sample, the detector and the agreement between listeners."""
    first, detector = estimate.overall[0], estimate.detector
    unsure = f"; {estimate.unsure} unsure ones count as missing" if estimate.unsure else ""
    yield f"Based on {first.reviewed} of the {estimate.sampled} sampled windows{unsure}."
    yield from _explain_upper_limit(estimate)
    if further_count := first.windows_to_halve_interval:
        count = first.reviewed + estimate.unsure + further_count
        extension = f" (review --count {count})" if count > estimate.sampled else ""
        yield (
            f"About {further_count} more labels would halve the interval for {first.label}"
            f"{extension}."
        )
    for result in estimate.overall:
        if result.label == detector.label:
            yield (
                f"The detector '{detector.model}' has precision "
                f"{format_proportion(result.precision)} and recall "
                f"{format_proportion(result.recall)} for {result.label}."
            )
    if detector.trained_minutes:
        yield (
            f"Precision and recall exclude the {format_minutes(detector.trained_minutes)} minutes "
            "that trained the detector."
        )
    scores = {point.threshold: point.f1 for point in detector.operating_points}
    if detector.suggested_threshold == detector.threshold:
        yield f"Its threshold of {detector.threshold:g} suits these recordings."
    elif detector.suggested_threshold is not None:
        yield (
            f"With --threshold {detector.suggested_threshold:g} instead of {detector.threshold:g}, "
            f"its F1 on this sample rises from {scores[detector.threshold]:.2f} to "
            f"{scores[detector.suggested_threshold]:.2f}."
        )
    if estimate.agreement:
        yield from _list_agreement_findings(estimate.agreement)


def _explain_upper_limit(estimate: DurationEstimate) -> Iterator[str]:
    """Explain an interval that is skewed by a large stratum without a positive label."""
    first = estimate.overall[0]
    minutes = first.minutes
    largest = max(estimate.strata, key=lambda stratum: stratum.windows)
    label_count = sum(largest.labels.values()) - largest.labels.get(UNSURE_LABEL, 0)
    has_positive = any(label in largest.labels for label in first.label.split("+"))
    if not has_positive and minutes.high - minutes.value > 3 * (minutes.value - minutes.low):
        yield (
            f"The upper limit allows for rare {first.label} in the "
            f"{format_minutes(largest.windows * MINUTES_PER_WINDOW)} minutes of the band "
            f"{largest.band}, although none of its {label_count} reviewed windows had any."
        )


def _list_agreement_findings(agreement: Agreement) -> Iterator[str]:
    yield (
        f"The two listeners agree on {100 * agreement.observed_agreement:.0f} % of "
        f"{agreement.windows} windows: Cohen's kappa is {format_kappa(agreement.kappa)}, or "
        f"{format_kappa(agreement.population_kappa)} with sampling weights."
    )
    for result in agreement.second_listener:
        yield (
            f"For {result.label}, kappa is {format_kappa(agreement.class_kappas[result.label])}, "
            f"and the second listener's labels give {format_minutes(result.minutes.value)} minutes "
            f"({format_range(result.minutes)})."
        )
