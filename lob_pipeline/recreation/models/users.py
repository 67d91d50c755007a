"""A user's own model, `module:Class`. A copy of its source is stored with its weights, so it loads anywhere."""

import shutil
import sys
from pathlib import Path
from typing import Any

from lob_pipeline.user_code import Source, find_source, load_class, module_of

_CODE = "code"


def store_source(source: Source, model_folder: Path) -> None:
    for file in source.files:
        copy = model_folder / _CODE / file.relative_to(source.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def stored_class(name: str, model_folder: Path, base: type) -> tuple[Any, Source]:
    """As it was when the model was trained, whatever the user has edited or imported since."""
    source = find_source(module_of(name), [model_folder / _CODE])
    for file in source.files:
        module = ".".join(file.relative_to(source.root).with_suffix("").parts).removesuffix(".__init__")
        if getattr(sys.modules.get(module), "__file__", str(file)) != str(file):
            del sys.modules[module]
    return load_class(name, source, base), source
