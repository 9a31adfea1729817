"""After a file of the store is cut short, what can be rebuilt is, and the rest is named and skipped."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from conftest import Toy, submitted

import harness
from harness import InputError
from harness.base.files import is_whole

PLUGIN = """
@hookimpl
def harness_features():
    return [Derive("square", lambda rows: rows.a ** 2)]
"""
STORE = ".harness/competitions/toy"


def call(toy, command, *arguments, **options):
    return getattr(harness, command)("toy", *arguments, workspace=toy.workspace, **options)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("sound")).create(cv={"folds": 2})
    toy.plugin(PLUGIN)
    toy.runs = toy.run(models=["tree"]), toy.run()
    return toy


@pytest.fixture
def toy(sound, tmp_path):
    toy = Toy(Path(shutil.copytree(sound.workspace, tmp_path / "workspace")))
    toy.old, toy.latest = sound.runs
    return toy


def truncate(toy, pattern):
    files = [file for file in toy.workspace.glob(pattern) if file.is_file()]
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


@pytest.mark.parametrize(
    "pattern",
    [
        ".harness/format.json",
        *(f"{STORE}/{name}" for name in ("latest", "templates/*", "plans/*/*.parquet", "plans/*/*.json")),
        *(f"{STORE}/trials/*/{name}" for name in ("oof.parquet", "trial.json")),
        *(f"{STORE}/cache/{name}" for name in ("datasets/*/*.parquet", "datasets/*/*.json", "[afo]*/*")),
        *(f"{STORE}/cache/models/{name}" for name in ("run-*", "[!r]*")),
    ],
)
def test_every_command_survives_and_a_run_mends_it(toy, pattern):
    truncate(toy, pattern)
    assert call(toy, "runs").latest == toy.latest.run
    call(toy, "clean", dry_run=True)
    with suppress(harness.HarnessError):  # one plain message
        call(toy, "check", toy.latest.submission)
    with suppress(harness.HarnessError):
        call(toy, "report")
    with suppress(InputError):
        call(toy, "predict", toy.data / "test.csv")
    assert toy.run().submission_sha256 == toy.latest.submission_sha256
    assert np.allclose(call(toy, "predict", toy.data / "test.csv").y, submitted(toy.latest).y)
    files = [
        file for file in (toy.workspace / STORE).glob("[pt]*/**/*.*") if toy.latest.keys["plan"] in str(file)
    ]
    assert files and all(map(is_whole, files))


def test_damaged_fits_are_trained_again(toy):
    truncate(toy, f"{STORE}/trials/*/test.parquet")
    truncate(toy, f"{STORE}/cache/outputs/*")
    assert toy.run().submission_sha256 == toy.latest.submission_sha256
    blend = call(toy, "blend")
    assert [model.name for model in blend.models] == ["linear"]
    assert f"damaged or missing: tree@{toy.old.run}" in blend.notes[0]
    with pytest.raises(InputError, match="Repeat"):
        call(toy, "compare", toy.old.run)


def test_a_damaged_record_is_named_and_skipped_and_its_predictions_are_kept(toy, capsys):
    truncate(toy, f"{STORE}/runs/{toy.old.run}.json")
    assert [run.run for run in call(toy, "runs").runs] == [toy.latest.run]
    assert f"{toy.old.run}.json is damaged" in capsys.readouterr().err
    call(toy, "report")
    call(toy, "clean")
    trial = toy.workspace / STORE / "trials" / toy.old.models[0].trial
    assert trial.exists()
    with pytest.raises(InputError, match="damaged"):
        call(toy, "report", toy.old.run)
    call(toy, "clean", runs=toy.old.run)
    assert not trial.exists()


def test_a_table_that_was_unpacked_in_part_is_unpacked_again(toy):
    archive = shutil.make_archive(toy.workspace / "files", "zip", toy.data)
    expected = toy.run(data=archive).submission_sha256
    truncate(toy, f"{STORE}/cache/unpacked/*/train.csv")
    assert toy.run(data=archive).submission_sha256 == expected
