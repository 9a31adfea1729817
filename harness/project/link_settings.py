"""The `[links.NAME]` tables of `competition.toml`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from harness.project.read_settings import Section


def _pairs(on: Any) -> Any:
    if isinstance(on, str):
        return {on: on}
    return dict(zip(map(str, on), on, strict=True)) if isinstance(on, list) else on


def _false_as_none(links: Any) -> Any:
    return {} if links is False else links


class LinkSettings(Section):
    """How a side table links. `many`, `time`, `before` and `gap` are worked out if they are left out."""

    # A key column of the rows linked to -> the side table's. A name or a list stands for equal names.
    on: Annotated[dict[str, str], BeforeValidator(_pairs), Field(min_length=1)]
    table: str | None = None  # the link's own name by default
    to: str | None = None  # another link, if the table does not link to the main rows
    many: bool | None = None
    time: str | Literal[False] | None = None
    before: str | None = None
    gap: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None


Links = Annotated[dict[str, LinkSettings] | None, BeforeValidator(_false_as_none)]
