"""Finds and loads `module:Class` from a user's own code. `store/code.py` does so for a data folder."""

import ast
import contextlib
import importlib
import importlib.util
import re
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from lob_pipeline.errors import LobError, near_miss
from lob_pipeline.source_files import digest_of_files, file_of, imported_modules, reachable, root_of

_IDENTIFIER = r"[^\W\d]\w*"
_NAME = re.compile(rf"{_IDENTIFIER}(\.{_IDENTIFIER})*:{_IDENTIFIER}")
_IMPORTING = threading.RLock()


class MissingCode(LobError):
    """The module is not there, or is not valid Python. That says nothing about the results that it gave before."""


def is_user_name(name: str) -> bool:
    """Whether it has the form `module:Class`."""
    return bool(_NAME.fullmatch(name))


def module_of(name: str) -> str:
    return name.partition(":")[0]


@dataclass(frozen=True)
class Source:
    """A user's module, with the user's other files that it imports."""

    module: str
    root: Path
    files: tuple[Path, ...]
    digest: str

    def explain(self, error: BaseException) -> str:
        """The error, with the last line of these files that ran."""
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in self.files]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        return f"{type(error).__name__}: {error}{where}"


@contextlib.contextmanager
def explaining_faults(name: str, source: Source | None) -> Iterator[None]:
    """An exception in a user's class, which is one with a `source`, becomes a message that names its line."""
    try:
        yield
    except Exception as error:
        if not source or isinstance(error, LobError | OSError | MemoryError):
            raise
        raise LobError(f"{name} failed: {source.explain(error)}") from error


_loaded: dict[str, Source] = {}


def find_source(module: str, places: Sequence[Path]) -> Source:
    """Looks in `places`, then where Python looks, then in the working folder. It runs none of the code."""
    roots = [*places, *(Path(entry).absolute() for entry in sys.path), Path.cwd()]
    file = next(filter(None, (file_of(module, root) for root in roots)), None) or _file_by_import_hook(module)
    if not file:
        path = places[0].joinpath(*module.split(".")).with_suffix(".py")
        raise MissingCode(f"There is no module {module!r}. Save it as {path}, or install it, or add it to PYTHONPATH.")
    root = root_of(module, file)
    files = tuple(reachable(file, lambda each: _own_imports(each, root, module)))
    return Source(module, root, files, digest_of_files(files))


def _file_by_import_hook(module: str) -> Path | None:
    """Some editable installs are found by a hook, and are on no path."""
    package = module.partition(".")[0]
    if package in _loaded or package == "__main__":
        return None
    spec = importlib.util.find_spec(package)
    return file_of(module, root_of(package, Path(spec.origin))) if spec and spec.has_location and spec.origin else None


def _own_imports(file: Path, root: Path, module: str) -> set[Path]:
    """Files beside the user's module are the user's too, except among installed packages."""
    try:
        modules = imported_modules(ast.walk(ast.parse(file.read_bytes())), file, root)
    except (SyntaxError, ImportError, ValueError) as error:
        raise MissingCode(f"{file} is not valid Python: {error}. Correct it.") from None
    packages = {name.partition(".")[0] for name in modules} - {__package__}
    if root.name in ("site-packages", "dist-packages"):
        packages &= {module.partition(".")[0]}
    files = (file_of(name, root) for name in modules if name.partition(".")[0] in packages)
    return {found for found in files if found}


def load_class(name: str, source: Source, base: type) -> Any:
    """The class, which must derive from `base`, as the source defines it now."""
    module = _import(source)
    class_name = name.partition(":")[2]
    found = getattr(module, class_name, None)
    if found is None:
        raise LobError(f"{module.__file__} has no class {class_name!r}.{near_miss(class_name, vars(module))}")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise LobError(f"{name} must be a subclass of {base.__module__}.{base.__name__}.")
    return found


def _import(source: Source) -> ModuleType:
    """A notebook or a worker may hold an earlier version, or another folder's module of that name."""
    with _IMPORTING:
        if _loaded.get(source.module) == source and source.module in sys.modules:
            return sys.modules[source.module]
        _forget(source)
        wrote_bytecode = sys.dont_write_bytecode
        sys.dont_write_bytecode = True  # Python would take an edit within the same second for no edit
        sys.path.insert(0, str(source.root))
        try:
            module = importlib.import_module(source.module)
        except Exception as error:
            raise LobError(f"Importing {source.module!r} failed: {source.explain(error)}") from error
        finally:
            sys.path.remove(str(source.root))
            sys.dont_write_bytecode = wrote_bytecode
        if Path(module.__file__ or "") not in source.files:
            raise LobError(f"{source.module!r} is also the name of a library in use. Give your module another name.")
        _loaded[source.module] = source
        return module


def _forget(source: Source) -> None:
    earlier = _loaded.pop(source.module, source)
    files = {str(file) for file in (*source.files, *earlier.files)}
    for name, module in list(sys.modules.items()):
        if isinstance(module, ModuleType) and vars(module).get("__file__") in files:
            del sys.modules[name]
    importlib.invalidate_caches()
