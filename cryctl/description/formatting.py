"""Formats measures and test results for the terminal and the report."""

GROUP_TEST_METHOD = (
    "The tests compare the groups' means, in a linear mixed-effects model with the speaker as a "
    "random intercept. Holm's correction adjusts for testing all the measures."
)
TERM_TEST_METHOD = (
    "These come from one additive model of all the --by columns, fitted to each speaker's mean at "
    "each combination of their values, with the speaker as a random intercept."
)


def format_value(value: float | None) -> str:
    """Format a measure with about three significant digits."""
    if value is None:
        return "–"
    decimals = 0 if abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:z.{decimals}f}"


def format_slope(value: float | None) -> str:
    """Format a slope with three significant digits, however small it is."""
    return format_value(value) if not value or abs(value) >= 1 else f"{value:#.3g}"


def format_p_value(p: float | None) -> str:
    if p is None:
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
