"""The commands and code of the tutorial pages, run as written."""

import re
import shlex
import tomllib
from pathlib import Path

from conftest import ROOT
from typer.testing import CliRunner

import harness
from harness.cli.program import app

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def follow(page, name="wine"):
    """A block of TOML shows the competition's settings, or some of their tables."""
    for language, title, text in BLOCK.findall((ROOT / "docs" / page).read_text()):
        if title:
            Path(title).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "toml":
            written = tomllib.loads(Path("competitions", name, "competition.toml").read_text())
            shown = tomllib.loads(text)
            assert shown == (written if "target" in shown else {key: written[key] for key in shown})
        elif language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert program == "harness"
                assert not {"--kaggle", "download", "submit", "--submit"} & set(arguments), "needs an account"
                result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                assert result.exit_code == 0, result.output


def test_the_tutorial_and_its_sequel(tmp_path, monkeypatch):
    (tmp_path / "competitions").mkdir()
    monkeypatch.chdir(tmp_path)
    follow("new-competition.md")
    follow("experiments.md")
    first, second, blend = harness.runs("wine").runs
    assert "flavanoid_share" in second.features
    assert len(blend.models) == 4 and blend.models[-1].name == "bayes"
    assert max(first.cv_score, second.cv_score, blend.cv_score) < first.constant_score / 4


def test_the_side_tables_tutorial(tmp_path, monkeypatch):
    (tmp_path / "competitions").mkdir()
    monkeypatch.chdir(tmp_path)
    follow("side-tables.md", "shop")
    first, second = harness.runs("shop").runs
    assert first.cv_score > 0.98 and "pet_share" in second.features
    assert len(Path("predictions.csv").read_text().splitlines()) == 101
