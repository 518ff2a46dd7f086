"""Each method's colour, the same in the plots, the report and MLflow."""

# Okabe and Ito's, which colour-blind readers can tell apart. Tol's wine replaces their yellow,
# which is faint on white.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#222222", "#E69F00", "#56B4E9", "#882255"]
# A default study has up to 16 methods. Each of these is the farthest in CIELAB from those before.
COLOURS += ["#77AA11", "#6644BB", "#775511", "#FF5566", "#FF88FF", "#EE9977", "#AABB77", "#336611"]


def colour(number: int) -> str:
    """Of the method at this place in the study file."""
    return COLOURS[number % len(COLOURS)]


def colour_for_any_theme(number: int) -> str:
    """The same, but lighter where it would vanish on a dark page."""
    own = colour(number)
    return {"#222222": "#808080", "#882255": "#B5487E"}.get(own, own)
