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
    labels: str | None = None
    extra: list[str] = []
    tables: dict[str, str | list[str]] = {}

    @property
    def side_tables(self) -> dict[str, list[str]]:
        """The files of each side table."""
        return {table: [names] if isinstance(names, str) else names for table, names in self.tables.items()}


class SubmissionSettings(Section):
    """For what the sample submission leaves open."""

    header: bool | None = None
    in_order: bool = False
    columns: dict[str, Literal["label", "probability"]] = {}


class ReadSettings(Section):
    id: str | list[str] | None = None  # the columns of a list stay features; an empty one numbers the rows
    target: str | list[str]
    test_rows: Literal["unlabelled", "sample"] | None = None  # where they are, if there is no test file
    submission: SubmissionSettings = SubmissionSettings()
    files: FileNames = FileNames()
    columns: list[str] | None = None
    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    repair: bool = True  # whether levels, stand-ins for blanks and centuries are put right
    types: dict[str, Literal["number", "category", "text", "date"]] = {}
    date_formats: dict[str, str] = {}

    @property
    def ids(self) -> list[str]:
        """The id's columns."""
        return [self.id] if isinstance(self.id, str) else self.id or []

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target
