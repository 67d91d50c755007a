"""Finds the source files that a kernel's machine code can depend on."""

import ast
import functools
import hashlib
import importlib.util
from pathlib import Path


def _file_of(module: str, root: Path) -> Path | None:
    path = root.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@functools.cache
def _imported_files(file: Path, root: Path) -> set[Path]:
    """The files under `root` that `file` imports at its top level, which is where a kernel's globals come from."""
    package = ".".join(file.parent.relative_to(root).parts)
    modules = []
    for statement in ast.parse(file.read_bytes()).body:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            module = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
            modules += [module, *(f"{module}.{alias.name}" for alias in statement.names)]
    own_prefix = package.partition(".")[0]
    files = (_file_of(module, root) for module in modules if module.partition(".")[0] == own_prefix)
    return {found for found in files if found}


@functools.cache
def sources_digest(module: str, file: Path) -> str:
    """A digest of the module in `file`, and of all that it imports from its own project, directly or not."""
    root = file.parents[module.count(".") + (file.name == "__init__.py")]
    found = {file}
    waiting = [file]
    while waiting:
        new = _imported_files(waiting.pop(), root) - found
        found |= new
        waiting += new
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(found))).hexdigest()[:12]
