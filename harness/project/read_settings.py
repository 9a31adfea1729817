"""The keys of `competition.toml` that say how to read the files."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class FileNames(Section):
    """Paths within the data folder. Those left out are found by their usual names."""

    train: str | None = None
    test: str | None = None
    sample: str | None = None
    extra: list[str] = []
    tables: dict[str, str | list[str]] = {}

    @property
    def side_tables(self) -> dict[str, list[str]]:
        """The files of each side table."""
        return {table: [names] if isinstance(names, str) else names for table, names in self.tables.items()}


class ReadSettings(Section):
    id: str | None = None
    target: str | list[str]
    files: FileNames = FileNames()
    columns: list[str] | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    types: dict[str, Literal["number", "category", "text", "date"]] = {}
    date_formats: dict[str, str] = {}

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target
