"""Telling apart what the store holds: runs that trained, blends, and imported predictions."""

from dataclasses import asdict, dataclass

from harness.base.files import digest, read_stored_json, write_json
from harness.project.records import Run
from harness.project.store import Store

IMPORT_PREFIX = "import-"  # of an imported trial's key


def is_blend(run: Run) -> bool:
    return "blend" in run.keys


@dataclass(frozen=True)
class Import:
    name: str
    trial: str
    plan: str

    def save(self, store: Store) -> None:
        """It takes the place of an earlier one of its name."""
        write_json(store.imports / f"{digest(self.name)}.json", asdict(self))

    def remove(self, store: Store) -> None:
        (store.imports / f"{digest(self.name)}.json").unlink()


def read_imports(store: Store) -> list[Import]:
    found = []
    for file in store.imports.glob("*.json"):
        fields = read_stored_json(file)
        if fields is None:
            store.skip_damaged(file, "an imported model is left out until it is imported again")
        else:
            found.append(Import(**fields))
    return sorted(found, key=lambda each: each.name)
