"""The input types. Each reads a study's data, and then a model's new rows in the same way."""

import pkgutil

from drtstudy.errors import InputError
from drtstudy.inputs.base import InputType

# A source goes to the first that accepts it. Each is imported on use, so that a model of arrays
# needs neither pandas nor Pillow.
INPUT_TYPES = {
    "arrays": "arrays.reader:ArrayInput",
    "text": "text.reader:TextInput",
    "images": "images.reader:ImageInput",
    "table": "tables.reader:TableInput",
}


def input_type(name: str) -> InputType:
    if name not in INPUT_TYPES:
        raise InputError(f"This drtstudy cannot read inputs of the type {name}. Upgrade it.")
    return pkgutil.resolve_name(f"{__name__}.{INPUT_TYPES[name]}")()
