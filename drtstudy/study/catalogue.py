"""Which settings a method has: its objective's, the shared ones, and those of any plug-in."""

import dataclasses
import logging
import pkgutil
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from drtstudy.errors import InputError
from drtstudy.methods import is_plugin, method_class
from drtstudy.methods.estimator_text import is_code, references_in
from drtstudy.methods.network import TRAINED_DISTANCE
from drtstudy.settings.declare import NoSettings, Setting, is_reference, settings_of
from drtstudy.settings.forms import Choices, Range, Value, listed_values
from drtstudy.settings.shared import (
    EVALUATE_SETTINGS,
    FOR_EVERY_METHOD,
    PREPROCESS_SETTINGS,
    SELF_TRAINING,
    SELF_TRAINING_SETTINGS,
    SHARED,
    Distance,
)
from drtstudy.study.document import Node, from_python
from drtstudy.study.values import describe_type, read_form
from drtstudy.user_code import Sources, importable, read_sources

OVERRIDABLE_SECTIONS = ("preprocess.", "network.", "training.", "evaluate.")
_TAKEN = {name.partition(".")[0] for name in SHARED} | {"objective", "from", "kind", SELF_TRAINING}
_BASES = {
    "terms": "drtstudy.plugins.Objective",
    "forward": "torch.nn.Module",
    "apply": "drtstudy.plugins.Stress",
    "score": "drtstudy.plugins.Measure",
}


class Catalogue:
    """Loads the plug-ins that one study file names. That runs their code."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.code: dict[str, Sources] = {}  # by `module:Class`
        self._declared: dict[str, type] = {}
        self._distances: dict[str, object] = {}

    def load(self, reference: str, node: Node, method: str) -> Any:
        """The class, which must have `method`, a key of `_BASES`."""
        with self._imported(reference, node) as found:
            self._declared[reference] = _settings_class(found, method)
            self._distances[reference] = getattr(found, "distance", None)
            return found

    def code_named(self, node: Node) -> dict[str, Sources]:
        """Of whatever this estimator, or this value for it, takes from outside scikit-learn."""
        code = {}
        for entry in node.scalars():
            try:
                references = list(filter(is_code, references_in(str(entry.value))))
            except ValueError as error:
                raise entry.error(str(error)) from None
            for reference in references:
                with self._imported(reference, entry):
                    code[reference] = self.code[reference]
        return code

    @contextmanager
    def _imported(self, reference: str, node: Node) -> Iterator[Any]:
        try:
            self.code[reference] = read_sources(reference.partition(":")[0], self.folder)
            with importable(self.code[reference]):
                yield pkgutil.resolve_name(reference)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if frame.filename in self.code.get(reference, {})]
            where = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
            cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise node.error(f"names {reference}, but {cause}{where}.") from error

    def network_settings(self, kind: str) -> dict[str, Setting]:
        return {
            name: dataclasses.replace(setting, when=setting.when or ("network.kind", kind))
            for name, setting in settings_of(self._declared[kind], "network").items()
        }

    def settings_for(self, objective: str, kinds: list[str], node: Node) -> dict[str, Setting]:
        """Every setting of a method whose network is of these kinds, each after its condition."""
        method = method_class(objective)
        own = self._plugged(objective) if is_plugin(objective) else method.own_settings()

        def listed(name: str) -> list[Value]:
            entry = node.section(name)
            return [] if entry.value is None else listed_values(read_form(entry, own[name]))

        if SELF_TRAINING in node.entries() and not (method.mixes or SELF_TRAINING in own):
            own = SELF_TRAINING_SETTINGS | own
            if any(listed(SELF_TRAINING)):  # then `unlabelled` is not the worst-case term's alone
                own |= SELF_TRAINING_SETTINGS

        try:
            declared = own | method.further_settings(objective, listed) | method.shared_settings()
        except InputError:
            raise
        except ValueError as error:
            raise node.error(str(error)) from None
        for kind in filter(is_reference, kinds) if "network.kind" in declared else ():
            for name, setting in self.network_settings(kind).items():
                if name in declared and (other := (declared[name].when or ("", ""))[1]) in kinds:
                    raise node.error(f"mixes {other} and {kind}, which both declare {name}.")
                declared[name] = setting
        unused = EVALUATE_SETTINGS if method.classifies else {}
        unused = unused | PREPROCESS_SETTINGS if method.mixes else unused
        general = {name: own for name, own in FOR_EVERY_METHOD.items() if name not in unused}
        return _conditions_first(declared | general)

    def _plugged(self, objective: str) -> dict[str, Setting]:
        """A distance that it declares becomes a setting, so that it is known without its code."""
        own, distance = settings_of(self._declared[objective]), self._distances[objective]
        if isinstance(distance, str) and distance in get_args(Distance):
            return own | {TRAINED_DISTANCE: Setting(distance, "", type=Distance)}
        if isinstance(distance, str):
            logging.getLogger("drtstudy").warning(
                "%s has the distance %r, which is none of %s. It is scored as Euclidean.",
                *(objective, distance, ", ".join(get_args(Distance))),
            )
        return own


def _settings_class(found: object, method: str) -> type:
    bases = {base.__name__ for base in getattr(found, "__mro__", ())}
    home = _BASES[method]
    if home.rpartition(".")[2] not in bases or getattr(found, "__abstractmethods__", None):
        raise ValueError(f"it must be a subclass of {home} that defines {method}")
    group = getattr(found, "Settings", NoSettings)
    if not dataclasses.is_dataclass(group) or not isinstance(group, type):
        raise ValueError("its Settings must be a dataclass")
    declared = settings_of(group)
    for name, setting in declared.items():
        if name in (("size", "kind", "data") if method == "apply" else _TAKEN):
            raise ValueError(f"a setting cannot be called {name}")
        if setting.when and setting.when[0] not in declared:
            raise ValueError(f"its setting {name} depends on {setting.when[0]}, which it lacks")
        try:
            describe_type(setting)
        except (KeyError, TypeError):
            kinds = "int, float, bool, str, a Literal of words, or a list of one of these"
            raise ValueError(f"its setting {name} must be {kinds}") from None
        _check_declared(name, setting)
    return group


def _check_declared(name: str, setting: Setting) -> None:
    """A default and a search range are held to what a study file would be."""
    if not isinstance(setting.search, Range | Choices | None):
        raise ValueError(f"the search of its setting {name} must be a Range or Choices")
    search = setting.search and {k: v for k, v in vars(setting.search).items() if k != "start"}
    for part, value in (("default", setting.default), ("search", search)):
        if value is not None:
            try:
                read_form(
                    from_python(value, Node(None, f"in its setting {name}", f"the {part}")), setting
                )
            except InputError as error:
                raise ValueError(str(error).rstrip(".")) from None


def _conditions_first(declared: dict[str, Setting]) -> dict[str, Setting]:
    ordered: dict[str, Setting] = {}

    def add(name: str) -> None:
        if (when := declared[name].when) and when[0] not in ordered:
            add(when[0])
        ordered.setdefault(name, declared[name])

    for name in declared:
        add(name)
    return ordered


def short_name(name: str) -> str:
    """What tables and MLflow call a setting: `lr` for `training.lr`."""
    section, _, key = name.rpartition(".")
    if section and key == "kind":
        return section
    return key if section in ("", "training", "network") else f"{section}_{key}"


def short_names(names: Iterable[str]) -> dict[str, str]:
    """The same for several. Where a plug-in's name would clash, the full names are kept."""
    short = {name: short_name(name) for name in names}
    uses = Counter(short.values())
    return {name: brief if uses[brief] == 1 else name for name, brief in short.items()}
