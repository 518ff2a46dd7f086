"""The tables of docs/results/choosing.md."""

from collections.abc import Callable
from functools import partial

from result_text import markdown, read

RULES = ["extra trees", "best by accuracy", "best by Brier", "ensemble"]
KINDS = {"table": "Tables", "features": "Backbones", "pixels": "Pixels"}
RIVALS = {
    "ours": "`fit`",
    "autogluon": "AutoGluon",
    "flaml": "FLAML",
    "extra_trees": "Extra trees",
    "release": "Release 0.4.0",
    "logistic": "Logistic regression",
}


def peers(kind: str) -> str:
    found = read(f"peers-{kind}")
    scores = found.pivot_table("score", ["data", "size"], "method", sort=False)
    names = [name for name in RIVALS if name in scores]
    rows = [
        [data, size, *(f"{row[n]:.1f}" for n in names)] for (data, size), row in scores.iterrows()
    ]
    rows.append(["Mean", "", *(f"{scores[name].mean():.1f}" for name in names)])
    seconds = found.groupby("method")["seconds"].mean()
    rows.append(
        ["Mean seconds", "", *(f"{seconds[name]:.0f}".replace("nan", "") for name in names)]
    )
    return markdown(["Data", "Rows per class", *map(RIVALS.get, names)], rows)


def replayed() -> str:
    picks = read("replay").query("method == 'pick'")
    means = picks.pivot_table("score", "rule", "kind").loc[RULES]
    rows = [[rule, *(f"{row[kind]:.1f}" for kind in KINDS)] for rule, row in means.iterrows()]
    return markdown(["The model", *KINDS.values()], rows)


TABLES: dict[str, Callable[[], str]] = {
    "peers-tables": partial(peers, "tables"),
    "peers-backbones": partial(peers, "backbones"),
    "replay-picks": replayed,
}
