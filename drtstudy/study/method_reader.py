"""Reads the `methods` and `sweeps` of a study file."""

from drtstudy.messages import did_you_mean
from drtstudy.methods import METHODS, is_plugin, method_class
from drtstudy.methods.network import TRAINED_DISTANCE
from drtstudy.methods.pml import loss_named
from drtstudy.settings.declare import Setting, is_reference
from drtstudy.settings.forms import Choices, Fixed, Range, Space, listed_values, show
from drtstudy.settings.shared import LABEL_NOISE, SHARED
from drtstudy.study.catalogue import OVERRIDABLE_SECTIONS, Catalogue
from drtstudy.study.cells import applicable
from drtstudy.study.document import Node
from drtstudy.study.keys import Given, check_label, gather
from drtstudy.study.plan import MethodPlan, Sweep
from drtstudy.study.values import read_form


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
        declared = self.catalogue.settings_for(objective, kinds, node)
        allowed = [n for n in declared if n not in SHARED or n.startswith(OVERRIDABLE_SECTIONS)]
        own = gather(node, [n for n in allowed if n != TRAINED_DISTANCE], besides=("objective",))
        given = {name: entry for name, entry in shared.items() if name in declared} | own
        references = [objective] * is_plugin(objective) + kinds * ("network.kind" in declared)
        method = MethodPlan(
            label,
            objective,
            space={
                name: read_form(given[name], setting) if name in given else setting.default_form()
                for name, setting in declared.items()
            },
            conditions={name: list(s.when) for name, s in declared.items() if s.when},
            given=[name for name, entry in given.items() if not entry.default],
            overrides=[name for name in own if name.startswith(OVERRIDABLE_SECTIONS)],
            code={name: self.catalogue.code[name] for name in filter(is_reference, references)},
        )
        self._check(node, method, method.space, given)
        return method, declared, given

    def _objective(self, label: str, node: Node) -> str:
        named = node.section("objective")
        objective = label if named.value is None else str(named.value)
        if loss_named(objective):
            return objective
        if is_plugin(objective):
            self.catalogue.load(objective, named, "terms")
        elif objective not in METHODS and named.value is not None:
            hint = f"{did_you_mean(objective, METHODS)} Your own is written module:Class."
            raise named.error(f"is {named.describe()}. {hint}")
        elif objective not in METHODS:
            raise node.error(
                f"is not an objective. {did_you_mean(label, METHODS)} "
                "A label of your own needs `objective:` under it."
                + " Robust DRT is {objective: drt, isometry: worst_case}."
                * ("robust" in label)
            )
        return objective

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
        given = gather(node, [n for n in declared if n != TRAINED_DISTANCE], besides=("from",))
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
        if isinstance(space.get(LABEL_NOISE), Range | Choices):
            raise given[LABEL_NOISE].error(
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
        if problem := method_class(method.objective).problem(
            listed | {"objective": [method.objective]}
        ):
            raise node.error(problem)


def _applies(method: MethodPlan, name: str) -> str:
    other, *values = method.conditions[name]
    return f"applies only when {other} is {' or '.join(map(show, values))}"
