"""The tables of docs/results/choosing.md."""

from collections.abc import Callable
from functools import partial

from result_text import markdown, read

OBJECTIVES = ("drt", "dml", "softmax", "mcml")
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


def replayed(methods: tuple[str, ...], heading: str) -> str:
    found = read("replay")
    means = found[found["method"].isin(methods)].pivot_table("score", "rule", "kind", sort=False)
    rows = [[rule, *(f"{row[kind]:.1f}" for kind in KINDS)] for rule, row in means.iterrows()]
    return markdown([heading, *KINDS.values()], rows)


def robust_defaults() -> str:
    found = read("robust-defaults")
    rows = [
        [
            data,
            f"`{network}`",
            *(f"{a:.1f} → {b:.1f}" for a, b in own[["accuracy", "attack/0.25"]].values),
        ]
        for (data, network), own in found.groupby(["data", "network"], sort=False)
    ]
    return markdown(
        ["Data", "Network", "`raw`", "`raw` with the rule `logistic`", "`robust-drt`"], rows
    )


TABLES: dict[str, Callable[[], str]] = {
    "peers-tables": partial(peers, "tables"),
    "peers-backbones": partial(peers, "backbones"),
    "replay-searches": partial(replayed, OBJECTIVES, "The search"),
    "replay-picks": partial(replayed, ("pick",), "The model"),
    "robust-defaults": robust_defaults,
}
