"""One choice that the data made for the user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from harness.project.config import Config
from harness.task.structure.probe import Probe

RANDOM_FOLDS = "For plain random folds, make `auto = false` the only line under [cv]."


@dataclass(frozen=True)
class Finding:
    """A choice, why it was made, and the settings that make it and undo it."""

    subject: str  # "folds"
    choice: str  # "forward in 'sold'"
    reason: str  # "the test rows are later"
    settings: dict[str, Any] = field(default_factory=dict)  # as in competition.toml: {"cv": {"time": "sold"}}
    undo: str = ""  # a sentence that names the setting

    @property
    def note(self) -> str:
        """The line that a run prints."""
        return f"{self.subject.capitalize()}: {self.choice}, because {self.reason}. {self.undo}".strip()


Finder = Callable[[Probe, Config], list[Finding]]


def settled(config: Config, findings: Sequence[Finding]) -> Config:
    """`config` with the findings' settings laid over it. A list is added to."""
    for finding in findings:
        config = config.model_copy(
            update={key: _laid_over(getattr(config, key), value) for key, value in finding.settings.items()}
        )
    return config


def _laid_over(old: Any, new: Any) -> Any:
    if isinstance(old, BaseModel):
        return old.model_validate(old.model_dump(exclude_unset=True) | new)
    if isinstance(old, list):
        return list(dict.fromkeys([*old, *new]))
    return new
