"""Lets compiled code use a Python class's own methods and properties on a record that holds its attributes."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np
from numba.core.datamodel.models import RecordModel
from numba.extending import intrinsic, overload_attribute, overload_method, register_model


def record_class(name: str, dtype: np.dtype, members: Mapping[str, Any], **options: Any) -> Any:
    """A Numba type laid out as `dtype`, which has the functions and properties among `members`."""
    kind = type(name, (numba.types.Record,), {})
    register_model(kind)(RecordModel)
    for member_name, member in members.items():
        if isinstance(member, property) and member.fget:
            overload_attribute(kind, member_name, jit_options=options)(_implemented_by(member.fget))
        elif inspect.isfunction(member):
            overload_method(kind, member_name, jit_options=options)(_implemented_by(member))
    plain = numba.from_dtype(dtype)
    record = kind([(field, layout._asdict()) for field, layout in plain.fields.items()], plain.size, plain.aligned)
    record.name = name  # error messages would otherwise list every field
    return record


def _implemented_by(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *_, **__: function)


def cast_to(record_type: Any) -> Callable[[Any], Any]:
    """For compiled code: takes any record as one of this type. A record is only a pointer, so that costs nothing."""

    @intrinsic
    def cast(_: Any, record: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(record_type))

        return record_type(record), generate

    return cast
