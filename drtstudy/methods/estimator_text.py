"""An unfitted estimator as Python text, and back. Nothing is evaluated, and nothing unpickled.

scikit-learn's own classes can always be built. Any other name is code, and is looked up only while
its module is `importable`. So a stored text runs no code that was not stored, and trusted, with it.
"""

import ast
import importlib
import inspect
import math
import re
import sys
from contextlib import suppress
from pickle import whichmodule  # type: ignore[attr-defined]
from typing import Any

from drtstudy.errors import InputError
from drtstudy.messages import nearest, quoted
from drtstudy.user_code import is_allowed

_BUILT_IN = {"inf": math.inf, "nan": math.nan, "slice": slice, "float": float, "int": int}
_NO_ESTIMATORS = {"callback", "datasets", "experimental", "externals", "tests"}
_EXPERIMENTAL = ("enable_halving_search_cv", "enable_iterative_imputer")


def text_of(value: Any) -> str:
    """With the parameters that are not at their defaults. Raises ValueError."""
    if callable(value) and hasattr(value, "__name__"):
        return _name_of(value)
    if is_estimator_or_splitter(value):
        arguments = (f"{name}={text_of(own)}" for name, own in _changed(value).items())
        return f"{_name_of(type(value))}({', '.join(arguments)})"
    match value.tolist() if hasattr(value, "tolist") else value:
        case None | int() | float() | str() as plain:
            return repr(plain)
        case list() | range() as items:
            return f"[{', '.join(map(text_of, items))}]"
        case tuple() as items:
            return f"({', '.join(map(text_of, items))}{',' * (len(items) == 1)})"
        case dict() as entries:
            pairs = (f"{text_of(key)}: {text_of(own)}" for key, own in entries.items())
            return f"{{{', '.join(pairs)}}}"
        case slice(start=start, stop=stop, step=step):
            return f"slice{text_of((start, stop, step))}"
    raise ValueError(
        f"holds a {type(value).__name__}, which cannot be stored as text. A study takes "
        "estimators, splitters and named functions, and numbers, words, lists and dicts."
    )


def built(text: str) -> Any:
    """Raises ValueError."""
    tree = _parsed(text)
    if tree is None:
        raise ValueError(
            f"has {quoted(text)}, which is not valid Python. Inside braces, put it in quotes."
        )
    return _value(tree)


def expression_in(text: str) -> ast.expr | None:
    """None for a word, such as `rbf` or `newton-cg`, which stands for itself."""
    tree = _parsed(text)
    is_word = isinstance(tree, ast.Name | ast.BinOp) and text not in ("inf", "nan")
    return None if is_word else tree


def references_in(text: str) -> list[str]:
    """Its dotted names, each as `module:Name`."""
    tree = expression_in(text)
    dotted = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)] if tree else []
    modules = [node.value for node in dotted]
    return [f"{ast.unparse(node.value)}:{node.attr}" for node in dotted if node not in modules]


def own_member(module: str, name: str) -> Any:
    """What scikit-learn defines there among its estimators, or None. It imports nothing else."""
    if not _holds_estimators(module):
        return None
    for switch in _EXPERIMENTAL if re.match("Halving|Iterative", name) else ():
        with suppress(ImportError):
            importlib.import_module(f"sklearn.experimental.{switch}")
    try:
        found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return None
    return found if _holds_estimators(getattr(found, "__module__", "")) else None


def is_code(reference: str) -> bool:
    """All but scikit-learn's own classes. Raises ValueError for a name that it does not have."""
    module, _, name = reference.partition(":")
    if module.partition(".")[0] != "sklearn":
        return True
    found = own_member(module, name)
    if found is None:
        raise _unknown(f"{module}.{name}")
    return not isinstance(found, type)


def without_cache(arguments: dict[Any, Any]) -> dict[Any, Any]:
    """A Pipeline's `memory` changes no result, and is a folder from which it would load pickles."""
    return {
        name: value
        for name, value in arguments.items()
        if str(name).rpartition("__")[2] != "memory" or isinstance(value, int | float)
    }


def _holds_estimators(module: str) -> bool:
    package, *inner = module.split(".")
    if package != "sklearn" or not inner or _NO_ESTIMATORS.intersection(inner):
        return False
    return inner[0] in importlib.import_module(package).__all__


def is_estimator_or_splitter(value: Any) -> bool:
    return hasattr(value, "get_params") or hasattr(value, "get_n_splits")


def _name_of(named: Any) -> str:
    name = named.__name__
    module = whichmodule(named, name)  # which, unlike `__module__`, numpy's ufuncs have too
    if _BUILT_IN.get(name) is named:
        return name
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not named:
        raise ValueError(
            f"holds {name}, which a worker or a saved model could not import. "
            "Define it, with a name, at the top level of a module other than the running script."
        )
    public = module.partition("._")[0]
    return f"{public if own_member(public, name) is named else module}.{name}"


def _changed(estimator: Any) -> dict[str, Any]:
    defaults = {
        name: parameter.default
        for base in reversed(type(estimator).__mro__)
        if "__init__" in vars(base)
        for name, parameter in inspect.signature(vars(base)["__init__"]).parameters.items()
    }
    if hasattr(estimator, "get_params"):
        given = estimator.get_params(deep=False)
    else:
        held = vars(estimator) | getattr(estimator, "cvargs", {})
        given = {name: held[name] for name in inspect.signature(type(estimator)).parameters}
    return {
        name: value
        for name, value in without_cache(given).items()
        if name not in defaults or repr(value) != repr(defaults[name])
    }


def _parsed(text: str) -> ast.expr | None:
    try:
        return ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # the last two if nested deeply
        return None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float()) | ast.Name("inf") as number):
            return -_value(number)
        case ast.List(items):
            return [_value(item) for item in items]
        case ast.Tuple(items):
            return tuple(_value(item) for item in items)
        case ast.Dict(keys, values):
            return without_cache(dict(zip(map(_value, keys), map(_value, values), strict=True)))
        case ast.Name(name) if name in _BUILT_IN:
            return _BUILT_IN[name]
        case ast.Name(name):
            raise _unknown(name)
        case ast.Attribute(module, name):
            return _named(ast.unparse(module), name)
        case ast.Call():
            return _called(node)
    shown = quoted(ast.unparse(node) if node else "**")
    raise ValueError(f"has {shown}, but takes only estimators, dotted names and plain values.")


def _named(module: str, name: str) -> Any:
    if not is_code(f"{module}:{name}"):
        return own_member(module, name)
    if not is_allowed(module):
        raise InputError(f"The estimator names {module}.{name}, whose code is not stored with it.")
    return getattr(importlib.import_module(module), name)


def _called(call: ast.Call) -> Any:
    kind = _value(call.func)
    if not (isinstance(kind, type) and (kind is slice or is_estimator_or_splitter(kind))):
        raise ValueError(f"calls {ast.unparse(call.func)}, which is no class of estimator.")
    keywords = {keyword.arg: _value(keyword.value) for keyword in call.keywords}
    return kind(*map(_value, call.args), **without_cache(keywords))


def _unknown(dotted: str) -> ValueError:
    from sklearn.utils import all_estimators

    known = dict(all_estimators(["classifier", "transformer"]))
    close = nearest(dotted.rpartition(".")[2], known)
    hint = f"Did you mean {_name_of(known[close])}?" if close else "Your own is module.Class."
    return ValueError(f"names {dotted}, which is no full name in scikit-learn. {hint}")
