"""Each method's colour, the same in the plots, the report and MLflow."""

# Okabe and Ito's, which colour-blind readers can tell apart. Tol's wine replaces their yellow,
# which is faint on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#222222", "#E69F00", "#56B4E9", "#882255"]


def colour(number: int) -> str:
    """Of the method at this place in the study file."""
    return COLOURS[number % len(COLOURS)]


def colour_for_any_theme(number: int) -> str:
    """The same, but lighter where it would vanish on a dark page."""
    own = colour(number)
    return {"#222222": "#808080", "#882255": "#B5487E"}.get(own, own)
