"""Finds the source files that a module's behaviour can depend on, without importing it."""

import ast
import functools
import hashlib
import importlib.util
from collections.abc import Callable, Iterable
from pathlib import Path


def file_of(module: str, root: Path) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def root_of(module: str, file: Path) -> Path:
    """The folder that must be on Python's path for `file` to be imported as `module`."""
    return file.parents[module.count(".") + (file.name == "__init__.py")]


def imported_modules(statements: Iterable[ast.AST], file: Path, root: Path) -> list[str]:
    """What those statements of `file` import. `from a import b` gives both a and a.b, since b may be a module."""
    package = ".".join(file.parent.relative_to(root).parts)
    modules = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            module = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            modules += [module, *(f"{module}.{alias.name}" for alias in statement.names)]
    return modules


def reachable(file: Path, imported_files: Callable[[Path], set[Path]]) -> list[Path]:
    """The file and all that it imports, directly or not."""
    found = {file}
    waiting = [file]
    while waiting:
        new = imported_files(waiting.pop()) - found
        found |= new
        waiting += new
    return sorted(found)


def digest_of_files(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


@functools.cache
def _imported_at_top_level(file: Path, root: Path) -> set[Path]:
    own_package = file.parent.relative_to(root).parts[:1]
    modules = imported_modules(ast.parse(file.read_bytes()).body, file, root)
    files = (file_of(module, root) for module in modules if (module.partition(".")[0],) == own_package)
    return {found for found in files if found}


@functools.cache
def sources_digest(module: str, file: Path) -> str:
    """A digest of the module and what it imports from its own package at the top level, where kernels' globals are."""
    root = root_of(module, file)
    return digest_of_files(reachable(file, lambda each: _imported_at_top_level(each, root)))
