"""`competition.toml`, validated."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from harness.base.errors import InputError, suggest
from harness.project.link_settings import Links, LinkSettings
from harness.project.read_settings import FileNames, ReadSettings, Section, SubmissionSettings

MAX_FOLDS = 100
Share = Annotated[float, Field(gt=0, le=1)]


class CrossValidation(Section):
    auto: bool = True  # whether the data chooses what is left unset
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] = 5
    repeats: Annotated[int, Field(ge=1, le=MAX_FOLDS)] = 1
    seed: Annotated[int, Field(ge=0, lt=2**31 - 2**16)] = 0
    stratify: bool = True
    group: str | None = None
    unit: Literal["day", "week", "month", "prefix"] | None = None
    new_groups: Share = 1
    group_copies: bool | Share | None = None
    screen_extra: bool | None = None
    time: str | None = None
    period: str | None = None
    series: list[str] | Literal[False] | None = None
    gap: Annotated[float, Field(ge=0)] = 0
    column: str | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    splitter: str | None = None
    splitter_options: dict[str, Any] = {}

    @property
    def is_open(self) -> bool:
        """Whether it is left to the data to say how the rows are divided."""
        return self.auto and not (self.time or self.group or self.column or self.splitter)

    @property
    def has_plain_groups(self) -> bool:
        """Whether the groups, if any, are just the values of a column."""
        return not self.unit and self.new_groups == 1 and not self.group_copies

    @property
    def backtested(self) -> bool:
        """Whether the folds are those of a forecast."""
        return isinstance(self.series, list)

    @field_validator("series", mode="before")
    @classmethod
    def one_or_several(cls, keys: Any) -> Any:
        return [keys] if isinstance(keys, str) else keys

    @model_validator(mode="after")
    def one_scheme(self) -> Self:
        clashes = [("time", "group"), ("time", "column"), ("time", "splitter"), ("column", "holdout")]
        for first, second in [*clashes, ("column", "splitter"), ("holdout", "splitter")]:
            if getattr(self, first) and getattr(self, second):
                raise ValueError(f"`{first}` and `{second}` cannot be combined; keep one")
        if (self.unit or self.new_groups < 1) and not self.group:
            raise ValueError("`unit` and `new_groups` need `group`")
        if self.period and not self.time:
            raise ValueError("`period` needs `time`")
        if self.gap and not self.time:
            raise ValueError("`gap` needs `time`")
        if self.backtested and (self.holdout or not self.time):
            raise ValueError("`series` needs `time`, and cannot be combined with `holdout`")
        if self.repeats > 1 and (self.time or self.column or self.splitter):
            raise ValueError("`repeats` needs shuffled folds, which `time`, `column` and `splitter` are not")
        return self


class Ensembling(Section):
    method: str = "auto"
    finishes: list[str] | None = None
    stacker: str | None = None
    passthrough: bool = False


class Recipe(Section):
    """The keys that a recipe may override."""

    features: list[str] | None = None
    models: list[str] | None = None
    drop: list[str] = []
    keep: list[str] = []
    engine: Literal["local", "spark"] = "local"
    refit: bool | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    cv: CrossValidation = CrossValidation()
    ensemble: Ensembling = Ensembling()


class Config(ReadSettings, Recipe):
    metric: str
    kaggle: str | None = None
    positive: str | int | bool | None = None
    classes: list[str | int] | None = None
    weight: str | None = None
    links: Links = None  # None if they are to be found
    recipes: dict[str, Recipe] = {}

    @property
    def hidden_columns(self) -> list[str]:
        """Columns that a model sees only if it asks for them by name."""
        cv = self.cv
        is_useless = not cv.unit and cv.new_groups == 1 and cv.group not in self.keep  # in a new group
        group = cv.group if is_useless else None
        return [*self.drop, *filter(None, (self.weight, group, cv.column))]


SECTIONS: dict[object, type[Section]] = {
    "cv": CrossValidation,
    "ensemble": Ensembling,
    "files": FileNames,
    "submission": SubmissionSettings,
}


def load_config(path: Path, recipe: str | None = None, overrides: dict[str, Any] | None = None) -> Config:
    """Read `path`, then lay the named recipe and the command line's `overrides` over it."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    recipes = validated(document, str(path)).recipes
    if recipe is not None:
        if recipe not in recipes:
            raise InputError(f"{path} has no recipe {recipe!r}. {suggest(recipe, recipes)}")
        document = _merged(document, document["recipes"][recipe])
    return validated(_merged(document, overrides or {}), f"{path}, with the options given")


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        key: base.get(key, {}) | value if isinstance(value, dict) else value for key, value in changes.items()
    }


def validated(document: dict[str, Any], source: str) -> Config:
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_explained(problem['type'], problem['loc'], problem['msg'])}") from None


def _explained(kind: str, location: tuple[int | str, ...], message: str) -> str:
    key = ".".join(map(str, location))
    if kind == "extra_forbidden":
        section = Config if len(location) == 1 else SECTIONS.get(location[-2], Recipe)
        if location[0] == "links":
            section = LinkSettings
        if location[-1] in Config.model_fields and location[0] in (*SECTIONS, "links"):
            return f"{location[-1]!r} is not a key of [{location[0]}]. Move its line above the first [table]."
        return f"unknown key {key!r}. {suggest(str(location[-1]), section.model_fields)}"
    if kind == "missing":
        return f"the key {key!r} is required."
    return f"{key}: {message.removeprefix('Value error, ')}."
