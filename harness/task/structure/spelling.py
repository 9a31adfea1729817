"""The settings that name a column take it in any letter case."""

from collections.abc import Collection

from harness.project.config import Config


def respelt(config: Config, columns: Collection[str]) -> Config:
    """`config` with its column names as `columns` spells them. Others stay, for a later step to refuse."""

    def spelt(name: str | None) -> str | None:
        if name is None or name in columns:
            return name
        alike = {column for column in columns if _folded(column) == _folded(name)}
        return alike.pop() if len(alike) == 1 else name

    in_cv = {key: spelt(getattr(config.cv, key)) for key in ("group", "time", "period", "column")}
    cv = config.cv.model_copy(update={key: name for key, name in in_cv.items() if name is not None})
    if isinstance(cv.series, list):
        cv = cv.model_copy(update={"series": list(map(spelt, cv.series))})
    lists = {key: list(map(spelt, getattr(config, key))) for key in ("drop", "keep")}
    return config.model_copy(update=lists | {"weight": spelt(config.weight), "cv": cv})


def _folded(name: str) -> str:
    return name.strip().casefold()
