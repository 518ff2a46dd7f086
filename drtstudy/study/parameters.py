"""A method's settings as Python keywords, held to the rules of a study file."""

from collections.abc import Mapping
from pathlib import Path

from drtstudy.settings.declare import Setting
from drtstudy.settings.forms import Values, show
from drtstudy.settings.shared import FOR_EVERY_METHOD
from drtstudy.study.catalogue import Catalogue
from drtstudy.study.document import Node, from_python
from drtstudy.study.values import read_value


def keywords(objective: str) -> dict[str, tuple[str, Setting]]:
    """The keyword and the declaration of each setting of a built-in objective, by dotted name."""
    declared = Catalogue(Path()).settings_for(objective, [], Node(None, objective))
    return {
        name: ("network" if name == "network.kind" else setting.attribute, setting)
        for name, setting in declared.items()
        if name not in (*FOR_EVERY_METHOD, "network.layers")
    }


def checked_values(objective: str, given: Mapping[str, object], owner: str) -> Values:
    """The settings that apply. Others are passed over, since a grid search may set them all."""
    values: Values = {}
    for name, (keyword, setting) in keywords(objective).items():
        when, node = setting.when, Node(None, owner, keyword)
        if when and values.get(when[0]) not in when[1:]:
            continue
        if given[keyword] is None and when and setting.default is None:
            raise node.error(f"is needed when {when[0]} is {show(values[when[0]])}.")
        values[name] = read_value(from_python(given[keyword], node), setting)
    return values
