"""Any loss and miner of pytorch-metric-learning, with its constructor's arguments as settings."""

from __future__ import annotations

import dataclasses
import importlib
import inspect
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any, ClassVar, Self

from drtstudy.lazy import Tensor, learning, np, torch
from drtstudy.learning.objective import BaseObjective, Start
from drtstudy.messages import did_you_mean
from drtstudy.methods.base import in_turn
from drtstudy.methods.network import TRAINED_DISTANCE, NetworkMethod
from drtstudy.settings.declare import Setting, build, not_a_setting, setting
from drtstudy.settings.forms import Value, Values
from drtstudy.settings.shared import Distance

LIBRARY = "pytorch_metric_learning"
FROM_THE_DATA = ("num_classes", "embedding_size", "descriptors_dim", "l")  # the last three are dim
MOST_TRIED = 8  # of each setting's values, before any trial
_NOT_SETTINGS = (*FROM_THE_DATA, "self", "collect_stats")


def loss_named(objective: str) -> str | None:
    """CircleLoss, for that name or for `pytorch_metric_learning.losses:CircleLoss`."""
    found = re.fullmatch(rf"({LIBRARY}\.losses:)?([A-Z]\w*Loss)", objective)
    return found[2] if found else None


@dataclass(frozen=True, kw_only=True)
class LibraryLoss(NetworkMethod):
    """A subclass names a loss, and declares the arguments that have a default range."""

    loss: ClassVar[str]

    miner: str = setting(
        "none",
        doc="A miner's class name, such as `MultiSimilarityMiner`. Its arguments are written "
        "with `miner_` in front, as in `miner_epsilon`.",
    )
    values: Values = not_a_setting()

    @classmethod
    def of(cls, objective: str, values: Values) -> Self:
        loss = loss_named(objective) or cls.loss
        return dataclasses.replace(build(cls, values), values=values | {"objective": loss})

    @classmethod
    def further_settings(
        cls, objective: str, listed: Callable[[str], list[Value]]
    ) -> dict[str, Setting]:
        if not find_spec(LIBRARY):
            raise ValueError("needs pytorch-metric-learning: pip install 'drtstudy[pml]'.")
        found: dict[str, Setting] = {}
        for miner in (str(name) for name in listed("miner") if name != "none"):
            for name, own in _settings(_class("miners", miner)).items():
                other = found.get(key := f"miner_{name}", dataclasses.replace(own, when=("miner",)))
                if other.default != own.default:
                    raise ValueError(f"has two miners with a {name}. Make each a method.")
                found[key] = dataclasses.replace(own, when=(*(other.when or ()), miner))
        return found

    @classmethod
    def problem(cls, values: dict[str, list[Any]]) -> str | None:
        distances = set(values.get(TRAINED_DISTANCE, ["cosine"]))
        if "worst_case" in values.get("isometry", []) and distances != {"euclidean"}:
            return "has isometry: worst_case, which needs a loss on Euclidean distances."
        if cls is not NamedLoss and values["miner"] == ["none"]:  # and so torch need not load
            return None
        for chosen in islice(in_turn(values), MOST_TRIED):
            error = _tried(cls.of(str(chosen["objective"]), chosen))
            if error:
                return f"is refused by pytorch-metric-learning, with {error!r}."
        return None

    @property
    def distance(self) -> str:
        return str(self.values.get(TRAINED_DISTANCE, "cosine"))

    def objective(self) -> LibraryObjective:
        return LibraryObjective(self)


@dataclass(frozen=True, kw_only=True)
class NamedLoss(LibraryLoss):
    """Its settings keep the library's defaults, and none is searched unless the study says so."""

    @classmethod
    def further_settings(
        cls, objective: str, listed: Callable[[str], list[Value]]
    ) -> dict[str, Setting]:
        found = super().further_settings(objective, listed)
        loss = _class("losses", str(loss_named(objective)))
        declared = _settings(loss)
        trial = {name: 1 if own.default is None else own.default for name, own in declared.items()}
        try:
            distance = _distance_of(_built(loss, trial, dict.fromkeys(FROM_THE_DATA, 2)))
        except Exception:  # the library raises bare ones
            raise ValueError("takes more than numbers and words. Make it a plug-in.") from None
        return declared | found | {TRAINED_DISTANCE: Setting(distance, "", type=Distance)}


class LibraryObjective(BaseObjective[LibraryLoss]):
    own_lr_factor = 10.0  # its proxies start at random, and would hardly move in a short run

    def prepare(self, start: Start) -> None:
        s = self.settings
        sizes = dict.fromkeys(FROM_THE_DATA, start.dim) | {"num_classes": start.classes}
        self.random = np.random.RandomState(int(torch.randint(2**31, ())))
        given = vars(s) | s.values
        self.loss = _built(_class("losses", str(s.values.get("objective") or s.loss)), given, sizes)
        mining = {name.removeprefix("miner_"): v for name, v in given.items() if "miner_" in name}
        self.miner = None if s.miner == "none" else _built(_class("miners", s.miner), mining, {})

    def terms(self, z: Tensor, batch: learning.Batch) -> dict[str, Tensor]:
        # The library would draw from numpy's global generator, which no trial seeds.
        shared = vars(importlib.import_module(f"{LIBRARY}.utils.common_functions"))
        usual, shared["NUMPY_RANDOM"] = shared["NUMPY_RANDOM"], self.random
        try:
            mined = () if self.miner is None else (self.miner(z, batch.labels),)
            return {"loss": self.loss(z, batch.labels, *mined).reshape(())}
        finally:
            shared["NUMPY_RANDOM"] = usual


def _tried(method: LibraryLoss) -> Exception | None:
    """What two steps on a small batch raise."""
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(action="ignore"):
        torch.manual_seed(0)
        z, labels, objective = torch.randn(32, 8), torch.arange(32) // 8, method.objective()
        try:
            objective.prepare(Start(z, labels, torch.arange(32), z))
            for _ in range(2):
                terms = objective.terms(z.clone().requires_grad_(), learning.Batch(z, labels))
                terms["loss"].backward()
        except Exception as error:  # the library raises bare ones
            return error
    return None


def _class(module: str, name: str) -> type:
    members = vars(importlib.import_module(f"{LIBRARY}.{module}")).items()
    known = {key: found for key, found in members if inspect.isclass(found)}
    if name not in known:
        raise ValueError(
            f"names {name}, which is none of pytorch-metric-learning's {module}. "
            + did_you_mean(name, known)
        )
    return known[name]


def _arguments(kind: type) -> dict[str, Any]:
    """Of its constructor, and of those that it passes further keywords to, with their defaults."""
    found: dict[str, Any] = {}
    for base in kind.__mro__:
        if not base.__module__.startswith(LIBRARY) or "__init__" not in vars(base):
            continue
        parameters = inspect.signature(vars(base)["__init__"]).parameters.values()
        named = (p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL))
        # What a base requires, the subclass supplies.
        offered = (
            p for p in named if base is kind or p.default is not p.empty or p.name in FROM_THE_DATA
        )
        found = {p.name: p.default for p in offered} | found
        if not any(p.kind is p.VAR_KEYWORD for p in parameters):
            break
    return found


def _settings(kind: type) -> dict[str, Setting]:
    """A default such as 64 does not say that only whole numbers will do, so any number is taken."""
    found = {}
    for name, default in _arguments(kind).items():
        required = default is inspect.Parameter.empty
        if name not in _NOT_SETTINGS and (required or isinstance(default, int | float | str)):
            takes = type(default) if isinstance(default, bool | str) else float
            found[name] = Setting(None if required else default, "", type=takes)
    return found


def _built(kind: type, values: dict[str, Any], sizes: dict[str, int]) -> Any:
    """It is given only what differs from its defaults, since a subclass may fix some of those."""
    given = {}
    for name, default in _arguments(kind).items():
        if (value := (values | sizes).get(name, default)) != default:
            whole = re.fullmatch(r"\d+(\.0)?", str(value)) and not isinstance(default, float)
            given[name] = int(float(value)) if whole else value
    return kind(**given)


def _distance_of(loss: Any) -> str:
    """Between rows of length 1, Euclidean distance ranks as the cosine does."""
    if loss.distance.normalize_embeddings or loss.distance.is_inverted:
        return "cosine"
    return "manhattan" if loss.distance.p == 1 else "euclidean"
