"""What a run was asked to do. Imports nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, suggest

PRESETS = ("quick", "default")


@dataclass(frozen=True)
class Options:
    """The arguments of `harness.run`, which documents them."""

    data: Path | str | None = None
    recipe: str | None = None
    models: Sequence[str] | None = None
    preset: str = "default"
    budget: float | None = None
    seed: int | None = None
    refit: bool | None = None
    engine: str | None = None
    master: str | None = None
    spark: Any = None
    add: Sequence[Any] = ()
    fresh: bool = False
    quiet: bool = False
    workspace: Path | str | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"Unknown preset {self.preset!r}. {suggest(self.preset, PRESETS)}")
        if self.budget is not None and not 0 < self.budget < float("inf"):
            raise InputError("The budget is a positive number of seconds.")

    @property
    def overrides(self) -> dict[str, Any]:
        """The options that take the place of keys in `competition.toml`."""
        engine = self.engine or ("spark" if self.master or self.spark else None)
        models = self.models.split(",") if isinstance(self.models, str) else self.models
        given = {
            "models": models and [name.strip() for name in models],
            "refit": self.refit,
            "engine": engine,
        }
        seed = {} if self.seed is None else {"cv": {"seed": self.seed}}
        return {key: value for key, value in given.items() if value is not None} | seed

    @property
    def recorded(self) -> dict[str, Any]:
        """Enough to open the same experiment again."""
        data = None if self.data is None else str(Path(self.data).resolve())
        kept = ("recipe", "preset", "budget", "seed", "refit")
        return {"data": data, "models": self.overrides.get("models")} | {
            name: getattr(self, name) for name in kept
        }
