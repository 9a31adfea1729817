"""A competition folder while it is being made."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.base.errors import listing
from harness.project.config import Config, validated
from harness.project.store import Store
from harness.project.workspace import CONFIG_FILE, Folder
from harness.specs import names

LEADING_KEYS = ("kaggle", "id", "target", "metric")


@dataclass
class Draft:
    """The settings so far, and the reasons for them."""

    folder: Folder  # where it will be
    scratch: Path
    settings: dict[str, Any]
    decisions: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def directory(self) -> Path:
        return self.scratch / "draft"

    @property
    def store(self) -> Store:
        return Store(Folder(self.folder.name, self.scratch, self.directory))

    def decide(self, key: str, value: Any, why: str) -> None:
        self.decisions.append((key, listing(names(value), 12) if value else "none", why))
        if value:
            self.settings[key] = value[0] if key == "target" and len(value) == 1 else value

    def write(self, config: str, plugin: str) -> None:
        (self.directory / CONFIG_FILE).write_text(config, encoding="utf-8")
        (self.directory / "plugin.py").write_text(plugin, encoding="utf-8")

    @property
    def ordered(self) -> dict[str, Any]:
        return {key: self.settings[key] for key in LEADING_KEYS if key in self.settings} | self.settings

    @property
    def reading(self) -> Config:
        """Checks every setting so far, with stand-ins for those that are still open."""
        return validated({"target": [], "metric": ""} | self.settings, "--set")
