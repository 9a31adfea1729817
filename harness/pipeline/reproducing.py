"""Whether what was refitted is what the run had."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.base.environment import harness_digest
from harness.base.errors import InputError, listing
from harness.base.files import digest, file_digest, read_stored_json
from harness.experiment.experiment import Experiment
from harness.experiment.request import Request
from harness.project.records import Run

# Shares of the predictions' standard deviation.
ROUNDING = 1e-4
UPGRADE = 0.1  # what another release's built-in models and features may account for


def inputs_key(request: Request) -> str:
    """Covers the user's share of a run: data, code, the files beside it and tuned settings."""
    tuned = sorted(map(file_digest, request.store.tuned.glob("*.json")))
    return digest(request.file_digests, request.surroundings.code, request.surroundings.side_files, tuned)


def deviation(now: np.ndarray, then: np.ndarray) -> float:
    """The root mean squared difference, as a share of the standard deviation of `then`."""
    known = np.isfinite(then)
    if now.shape != then.shape or not np.array_equal(known, np.isfinite(now)):
        return np.inf
    return float(np.sqrt(np.mean((now[known] - then[known]) ** 2)) / (then[known].std() or 1))


@dataclass
class Comparer:
    """Lets a difference pass, with a warning, only where the user's own edits are not its likely cause."""

    experiment: Experiment
    run: Run
    differences: dict[str, float] = field(default_factory=dict)

    def compare(self, part: str, size: float, announced: Sequence[object], same_key: bool = False) -> None:
        """`part` deviates by `size`; `announced` are the plugins' objects that it was made from."""
        if size <= ROUNDING:
            return
        sources = self.experiment.registry.sources
        is_upgraded = self.run.keys.get("harness") != harness_digest()
        is_built_in = all(each in sources and sources[each].rank == "built-in" for each in announced)
        if not (
            same_key or self._inputs_are_unchanged() or (is_upgraded and (is_built_in or size <= UPGRADE))
        ):
            raise InputError(
                f"{part} now predicts otherwise than it did, so the plugins' code, a file that it "
                "reads or a tuned model's settings have changed."
            )
        self.differences[part] = size

    def warnings(self) -> list[str]:
        if not self.differences:
            return []
        largest = max(self.differences.values())
        extent = f" by up to {largest:.2%} of their standard deviation" if np.isfinite(largest) else ""
        return [
            f"Run {self.run.run} was refitted, but not exactly: the predictions of "
            f"{listing(self.differences)} differ{extent}. "
            "The harness, a library or a plugin has changed since, or a model is random."
        ]

    def _inputs_are_unchanged(self) -> bool:
        if "inputs" in self.run.keys:
            return self.run.keys["inputs"] == inputs_key(self.experiment.request)
        # Release 0.1.0 noted the plugins' files only for its unchanged re-runs.
        files = [*self.experiment.importer.files, *self.experiment.store.tuned.glob("*.json")]
        present = {file_digest(file) for file in files if file.is_file()}
        answers = filter(None, map(read_stored_json, self.experiment.store.answered.glob("[!.]*")))
        return any(each["run"] == self.run.run and present >= {*each["files"].values()} for each in answers)
