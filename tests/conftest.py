import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import harness

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="Kaggle's files are not beside the checkout")


def toy_table(rows=300, seed=0):
    """`signal` is what a target can be made from; the other columns predict it."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"id": np.arange(rows), "a": random.normal(size=rows), "b": random.normal(size=rows)}
    )
    table["colour"] = random.choice(["red", "green", "blue"], rows)
    signal = 2 * table.a - table.b + (table.colour == "red") + random.normal(0, 0.5, rows)
    return table, signal


def toml(settings):
    def value(item):
        if isinstance(item, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {value(each)}" for key, each in item.items()) + "}"
        return json.dumps(item)

    return "".join(f"{key} = {value(item)}\n" for key, item in settings.items() if item is not None)


@dataclass
class Toy:
    """A competition named "toy" in a temporary workspace."""

    workspace: Path

    @property
    def folder(self):
        return self.workspace / "competitions" / "toy"

    @property
    def data(self):
        return self.folder / "data"

    def create(self, table=None, test_rows=60, sample=None, **settings):
        """The last `test_rows` of `table` become the test file; their targets are kept as `answers`."""
        if table is None:
            table, signal = toy_table()
            table["y"] = (signal > 0).astype(int)
        self.settings = {"id": "id", "target": "y", "metric": "auc", "models": ["linear"]}
        self.data.mkdir(parents=True, exist_ok=True)
        self.configure(**settings)
        cut = len(table) - test_rows
        self.train, self.answers = table[:cut], table[cut:]
        self.train.to_csv(self.data / "train.csv", index=False)
        if test_rows:
            self.answers.drop(columns=self.settings["target"], errors="ignore").to_csv(
                self.data / "test.csv", index=False
            )
        if sample is not None:
            ids = self.answers[[self.settings["id"]]]
            ids.assign(**sample).to_csv(self.data / "sample_submission.csv", index=False)
        return self

    def configure(self, **settings):
        self.settings |= settings
        (self.folder / "competition.toml").write_text(toml(self.settings))

    def plugin(self, source, name="plugin.py"):
        imports = "import narwhals as nw, numpy as np, pandas as pd\nfrom harness import *\n"
        (self.folder / name).write_text(imports + textwrap.dedent(source))

    def run(self, **options):
        return harness.run("toy", workspace=self.workspace, quiet=True, **options)

    def cli(self, *arguments, **keywords):
        command = [sys.executable, "-m", "harness", *map(str, arguments)]
        return subprocess.run(command, cwd=self.workspace, capture_output=True, text=True, **keywords)


@pytest.fixture
def toy(tmp_path):
    return Toy(tmp_path)


def submitted(run, **keywords):
    return pd.read_csv(run.submission, **keywords)


def statuses(run):
    return {model.name: model.status for model in run.models if not model.stacker}
