"""A user's own modules, held as text so that they can be fingerprinted and sent to workers."""

import ast
import functools
import hashlib
import importlib.abc
import importlib.util
import linecache
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import packages_distributions, version
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import TypeAlias

from drtstudy.seeds import digest

Sources: TypeAlias = dict[str, str]
"""Python source by path, relative to the study file. An installed module has only a digest."""

MAX_SOURCE_MIB = 8
_INSTALLED = " (installed)"
_NEVER_REPLACED = sys.stdlib_module_names | {"drtstudy", "numpy", "scipy", "sklearn", "torch"}
_imported: dict[str, dict[str, ModuleType]] = {}  # by the digest of their sources


def read_sources(module: str, folder: Path) -> Sources:
    """The module, and every module or package beside it that it imports. Raises ValueError."""
    top = module.partition(".")[0]
    beside = bool(_files(top, folder))
    if top in sys.stdlib_module_names or (beside and top in _NEVER_REPLACED):
        raise ValueError(f"a plug-in cannot be in a module called {top}")
    if not beside:
        return _installed(module, folder)
    sources: Sources = {}
    waiting, size = [top], 0
    while waiting:
        for path in _files(waiting.pop(), folder):
            if (name := path.relative_to(folder).as_posix()) in sources:
                continue
            if (size := size + path.stat().st_size) > MAX_SOURCE_MIB * 2**20:
                raise ValueError(f"it and its imports hold over {MAX_SOURCE_MIB} MiB of source")
            sources[name] = importlib.util.decode_source(path.read_bytes())
            waiting += _imports(ast.parse(sources[name], name)) - _NEVER_REPLACED
    return dict(sorted(sources.items()))


def _installed(module: str, folder: Path) -> Sources:
    """It is not copied, so it must be installed wherever it is used. A change to it still shows."""
    top = module.partition(".")[0]
    found = importlib.util.find_spec(top) and importlib.util.find_spec(module)
    if not (found and found.origin and found.has_location):
        raise ValueError(f"there is no {top}.py in {folder.resolve()}, and it is not installed")
    versions = [version(name) for name in packages_distributions().get(top, [])]
    own = hashlib.sha256(Path(found.origin).read_bytes()).hexdigest()
    return {module + _INSTALLED: digest(own, versions)}


def _files(top: str, folder: Path) -> list[Path]:
    """As Python ranks them: a package, a module, an installed one, and last a bare folder."""
    if not (folder / top / "__init__.py").is_file():
        if (folder / f"{top}.py").is_file():
            return [folder / f"{top}.py"]
        if not (folder / top).is_dir() or getattr(PathFinder.find_spec(top), "origin", None):
            return []
    return sorted((folder / top).rglob("[!.]*.py"))


def _imports(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def merged(code: Iterable[Sources]) -> Sources:
    return {path: text for sources in code for path, text in sources.items()}


def allowed_code() -> Sources:
    """All that is `importable` now, and so comes from a study file or has been trusted."""
    return merged(finder.given for finder in sys.meta_path if isinstance(finder, _Finder))


def is_allowed(module: str) -> bool:
    allowed = allowed_code()
    return module + _INSTALLED in allowed or module in _Finder(allowed).paths


def distributions_of(sources: Sources) -> list[str]:
    """The installed ones that this code is part of, or imports."""
    modules = set()
    for path, text in sources.items():
        if path.endswith(_INSTALLED):
            modules.add(path.removesuffix(_INSTALLED).partition(".")[0])
        else:
            modules |= _imports(ast.parse(text))
    modules -= {"drtstudy", *_Finder(sources).paths}
    return sorted({name for module in modules for name in _distributions().get(module, [])})


@functools.cache  # it reads the record of every installed package
def _distributions() -> Mapping[str, list[str]]:
    return packages_distributions()


@contextmanager
def importable(sources: Sources) -> Iterator[None]:
    """Let `import` find these sources. Another version of them, before or after, is unaffected."""
    if not sources:
        yield
        return
    finder, loaded = _Finder(sources), _imported.setdefault(digest(sources), {})
    hidden = {name: sys.modules.pop(name) for name in finder.paths if name in sys.modules}
    sys.modules.update(loaded)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        loaded.update({name: sys.modules.pop(name) for name in finder.paths if name in sys.modules})
        sys.modules.update(hidden)


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: Sources) -> None:
        self.given = sources
        sources = {path: text for path, text in sources.items() if path.endswith(".py")}
        folders = {parent for path in sources for parent in PurePosixPath(path).parents[:-1]}
        self.sources = {f"{folder}/__init__.py": "" for folder in folders} | sources
        self.paths = {
            path.removesuffix(".py").removesuffix("/__init__").replace("/", "."): path
            for path in self.sources
        }

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.paths:
            return None
        return ModuleSpec(name, self, is_package=self.paths[name].endswith("__init__.py"))

    def exec_module(self, module: ModuleType) -> None:
        path = module.__file__ = self.paths[module.__name__]
        source = self.sources[path]
        linecache.cache[path] = (len(source), None, source.splitlines(True), path)  # for tracebacks
        exec(compile(source, path, "exec"), module.__dict__)
