"""What every section of the settings is made of."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from lob_pipeline.errors import UndeclaredSetting

Cadence = Literal["day", "week", "month", "quarter", "year"]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


def setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


def added(default: Any, text: str, **limits: Any) -> Any:
    """A setting that is newer than data format 1.

    It counts in a result's key only when it differs from its default, so adding one refreshes no stored result.
    Those results must therefore still be right under that default, which may never change.
    """
    return setting(default, text, json_schema_extra={"added": True}, **limits)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    def only_given(self) -> Self:
        """A copy that holds no defaults, so that reading a setting that was not given raises."""
        copy = self.model_copy()
        for name, value in self:
            if isinstance(value, Section):
                vars(copy)[name] = value.only_given()
            elif name not in self.model_fields_set:
                del vars(copy)[name]
        return copy

    if not TYPE_CHECKING:  # a type checker would take it to allow any name

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise UndeclaredSetting(
                    f"{type(self).__name__}.{name} is read by work that does not declare it, so changing it would "
                    "refresh nothing. Name it in the stage's `Recipe`, or its section in the model's `Entry(reads=)`."
                )
            return super().__getattr__(name)
