"""Reads the `methods` and `sweeps` of a study file."""

from drtstudy.messages import did_you_mean, nearest
from drtstudy.methods import METHODS, is_plugin, method_class
from drtstudy.methods.network import TRAINED_DISTANCE
from drtstudy.methods.pml import loss_named
from drtstudy.methods.rival import ESTIMATOR, is_parameter
from drtstudy.settings.declare import Argument, Setting, is_reference
from drtstudy.settings.forms import Choices, Fixed, Range, Space, listed_values, show
from drtstudy.settings.shared import LABEL_NOISE, SAMPLING, SHARED
from drtstudy.study.catalogue import OVERRIDABLE_SECTIONS, Catalogue
from drtstudy.study.cells import applicable
from drtstudy.study.document import Node
from drtstudy.study.keys import Given, check_label, gather
from drtstudy.study.plan import MethodPlan, Sweep
from drtstudy.study.values import read_form
from drtstudy.user_code import Sources, importable, merged


class MethodReader:
    """Also finds settings that a file gives but no trial would read, such as a LeNet's `hidden`."""

    def __init__(self, root: Node, catalogue: Catalogue) -> None:
        self.root, self.catalogue = root, catalogue
        self._unused: dict[int, tuple[Node, str]] = {}
        self._used: set[int] = set()

    def network_kinds(self, owner: Node) -> list[str] | None:
        """The kinds that this section names, if any, with their plug-ins loaded."""
        node = owner.section("network").section("kind")
        if node.value is None:
            return None
        kinds = [str(kind) for kind in listed_values(read_form(node, SHARED["network.kind"]))]
        for kind in filter(is_reference, kinds):
            self.catalogue.load(kind, node, "forward")
        return kinds

    def read(self, shared: Given, kinds: list[str]) -> tuple[list[MethodPlan], list[Sweep]]:
        """For one data set, whose shared settings and network kinds are these."""
        section = self.root.section("methods")
        if not section.entries():
            raise section.error("is empty. Name a method, or leave the key out.")
        read = {
            label: self._method(label, node, shared, kinds)
            for label, node in section.entries().items()
        }
        sweeps = self.root.section("sweeps").entries().items()
        return [m for m, _, _ in read.values()], [self._sweep(*entry, read) for entry in sweeps]

    def refuse_unused(self) -> None:
        for key, (node, problem) in self._unused.items():
            if key not in self._used:
                raise node.error(problem)

    def _method(
        self, label: str, node: Node, shared: Given, kinds: list[str]
    ) -> tuple[MethodPlan, dict[str, Setting], Given]:
        check_label(label, node)
        objective = self._objective(label, node)
        kinds = self.network_kinds(node) or kinds
        code = self._estimator_code(node) if objective == ESTIMATOR else {}
        with importable(merged(code.values())):
            declared = self.catalogue.settings_for(objective, kinds, node)
        allowed = [n for n in declared if n not in SHARED or n.startswith(OVERRIDABLE_SECTIONS)]
        own = _entries(node, {name: declared[name] for name in allowed}, besides="objective")
        # An estimator keeps its own value of what the method leaves out, whatever that is called.
        settings = {n: s for n, s in declared.items() if n in own or s.type is not Argument}
        given = {name: entry for name, entry in shared.items() if name in settings} | own
        references = [objective] * is_plugin(objective) + kinds * ("network.kind" in declared)
        code |= {name: self.catalogue.code[name] for name in filter(is_reference, references)}
        method = MethodPlan(
            label,
            objective,
            space={
                name: read_form(given[name], setting) if name in given else setting.default_form()
                for name, setting in settings.items()
            },
            conditions={name: list(s.when) for name, s in declared.items() if s.when},
            given=[name for name, entry in given.items() if not entry.default],
            overrides=[name for name in own if name.startswith(OVERRIDABLE_SECTIONS)],
            code=code,
        )
        self._check(node, method, method.space, given)
        return method, declared, given

    def _objective(self, label: str, node: Node) -> str:
        named = node.section("objective")
        usual = ESTIMATOR if ESTIMATOR in node.entries() else label
        objective = usual if named.value is None else str(named.value)
        if objective == ESTIMATOR or loss_named(objective):
            return objective
        if ESTIMATOR in node.entries() and not is_plugin(objective):
            raise named.error(
                "cannot go with estimator. A parameter of that name goes in the estimator's text."
            )
        if is_plugin(objective):
            self.catalogue.load(objective, named, "terms")
        elif objective not in METHODS and named.value is not None:
            hint = f"{did_you_mean(objective, METHODS)} Your own is written module:Class."
            raise named.error(f"is {named.describe()}. {hint}")
        elif objective not in METHODS:
            for key in node.entries():
                meant = nearest(str(key), ["objective", ESTIMATOR])
                if meant and meant != key and abs(len(meant) - len(str(key))) <= 1:
                    raise node.error(f"has the key {key}. Did you mean {meant}?")
            raise node.error(
                f"is not an objective. {did_you_mean(label, METHODS)} "
                "A label of your own needs `objective:` or `estimator:` under it."
                + " Robust DRT is {objective: drt, isometry: worst_case}."
                * ("robust" in label)
            )
        return objective

    def _estimator_code(self, node: Node) -> dict[str, Sources]:
        named = node.section(ESTIMATOR)
        if not isinstance(named.value, str):
            raise named.error(
                f"is {named.describe()}, but must be one classifier, such as sklearn.svm.SVC. "
                "To compare several, make each a method."
            )
        if is_reference(named.value):
            named.value = named.value.replace(":", ".")
        code: dict[str, Sources] = {}
        for name, entry in node.entries().items():
            if name == ESTIMATOR or is_parameter(name):
                code |= self.catalogue.code_named(entry)
        return code

    def _sweep(
        self,
        label: str,
        node: Node,
        methods: dict[str, tuple[MethodPlan, dict[str, Setting], Given]],
    ) -> Sweep:
        check_label(label, node)
        if label in methods:
            raise node.error("has the name of a method. Give the sweep another.")
        origin = node.section("from")
        if not isinstance(origin.value, str) or origin.value not in methods:
            raise origin.error(
                f"is {origin.describe()}, but must name a method of this study. "
                + did_you_mean(str(origin.value), methods)
            )
        method, declared, inherited = methods[origin.value]
        if method_class(method.objective).mixes:
            raise origin.error("is an ensemble, which has no settings to freeze.")
        given = _entries(node, declared, besides="from")
        space = {name: read_form(entry, declared[name]) for name, entry in given.items()}
        if not space:
            raise node.error("varies nothing. Add, say, `lambda: {grid: [0.5, 1.0]}`.")
        for name, form in space.items():
            if isinstance(form, Range | Choices):
                raise given[name].error("cannot be searched in a sweep. Give a value or a grid.")
            if name == "network.kind" and any(is_reference(str(v)) for v in listed_values(form)):
                raise given[name].error("cannot be a plug-in in a sweep. Make it a grid axis.")
            other, *values = method.conditions.get(name, [None])
            searched = (method.space | space).get(str(other))
            if isinstance(searched, Choices) and not all(v in values for v in searched.choices):
                raise given[name].error(
                    f"{_applies(method, name)}, which the search may not choose. "
                    f"Set {other} in the sweep too."
                )
        self._check(node, method, method.space | space, inherited | given)
        return Sweep(label, method.label, space)

    def _check(self, node: Node, method: MethodPlan, space: Space, given: Given) -> None:
        applies = applicable(method, space)
        for name in (LABEL_NOISE, SAMPLING):
            if isinstance(space.get(name), Range | Choices):
                raise given[name].error(
                    "is a condition to compare, and cannot be searched. Give a value or a grid."
                )
        if isinstance(kind := space.get("network.kind"), Choices) and "backbone" in kind.choices:
            raise given["network.kind"].error(
                "cannot search backbone, which has other defaults. Make it a grid axis."
            )
        for name, entry in given.items():
            if name in applies or entry.default:
                self._used.add(id(entry))
            elif name not in SHARED or name in method.overrides or "network.kind" in applies:
                # Shared settings for networks are no mistake in a method that has none.
                while method.conditions[name][0] not in applies:
                    name = str(method.conditions[name][0])
                hint = " With descent, set step_size." if name == "training.lr" else ""
                self._unused[id(entry)] = (
                    entry,
                    f"would have no effect: it {_applies(method, name)}.{hint}",
                )
        for name, form in applies.items():
            if form == Fixed(None) and not is_plugin(method.objective) and "." not in name:
                when = f" and {_applies(method, name)}" if name in method.conditions else ""
                raise node.error(f"needs {name}, which has no default{when}.")
        listed = {name: listed_values(form) for name, form in applies.items()}
        listed["objective"] = [method.objective]
        with importable(merged(method.code.values())):
            problem = method_class(method.objective).problem(listed)
        if problem:
            raise node.error(problem)


def _entries(node: Node, declared: dict[str, Setting], besides: str) -> Given:
    """An empty entry counts as left out, but to an estimator it is None."""
    for name, entry in node.entries().items():
        if entry.value is None and name in declared and declared[name].type is Argument:
            entry.value = "None"
    return gather(node, [name for name in declared if name != TRAINED_DISTANCE], (besides,))


def _applies(method: MethodPlan, name: str) -> str:
    other, *values = method.conditions[name]
    return f"applies only when {other} is {' or '.join(map(show, values))}"
