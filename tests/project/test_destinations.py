"""`--out` replaces nothing that a run needs, and writes through what is no plain file."""

import os
import shutil
import stat
from pathlib import Path

import pytest
from conftest import Toy

import harness
from harness import InputError

COMMANDS = {
    "run": lambda toy, out: toy.run(out=out),
    "blend": lambda toy, out: harness.blend("toy", out=out, workspace=toy.workspace),
    "predict": lambda toy, out: harness.predict("toy", toy.rows, out=out, workspace=toy.workspace),
    "report": lambda toy, out: harness.report("toy", out=out, workspace=toy.workspace),
}


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("destinations")).create(cv={"folds": 2})
    toy.plugin("")
    (toy.folder / "lookup.html").write_text("<table></table>")
    toy.rows = Path(shutil.copy(toy.data / "test.csv", toy.workspace / "rows.csv"))
    toy.archive = Path(shutil.make_archive(toy.workspace / "files", "zip", toy.data))
    toy.run(data=toy.archive)
    toy.latest = toy.run()
    return toy


@pytest.mark.parametrize("command", COMMANDS)
def test_no_command_replaces_an_input(toy, command, tmp_path):
    (tmp_path / "link.html").symlink_to(toy.data / "train.csv")
    (tmp_path / "twin.html").hardlink_to(toy.data / "test.csv")
    names = ("plugin.py", "competition.toml", "lookup.html", "data/train.csv", "data/../data/test.csv")
    files = [*(toy.folder / name for name in names), *tmp_path.iterdir(), Path(toy.latest.submission)]
    for file in [*files, toy.workspace / ".harness" / "format.json"]:
        before = file.read_bytes()
        with pytest.raises(InputError, match="would replace"):
            COMMANDS[command](toy, file)
        assert file.read_bytes() == before


def test_the_files_named_on_the_command_line_are_inputs(toy):
    with pytest.raises(InputError, match="data files"):
        toy.run(data=toy.archive, out=toy.archive)
    with pytest.raises(InputError, match="data files"):
        COMMANDS["predict"](toy, toy.rows)


def test_an_export_stays_out_of_the_store(toy):
    with pytest.raises(InputError, match="store"):
        harness.export("toy", toy.workspace / ".harness", workspace=toy.workspace)


def test_an_earlier_output_is_replaced_wherever_it_is(toy):
    out = toy.folder / "predictions.csv"
    out.write_bytes(Path(toy.latest.submission).read_bytes())
    for command in ("predict", "run"):
        COMMANDS[command](toy, out)
    assert out.read_text().startswith("id,y\n")
    out.unlink()


@pytest.mark.parametrize("command", ["run", "predict"])
def test_a_link_and_a_pipe_are_written_through(toy, command, tmp_path):
    link = tmp_path / "link.csv"
    link.symlink_to(tmp_path / "target.csv")
    COMMANDS[command](toy, link)
    assert link.is_symlink()
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        COMMANDS[command](toy, pipe)
        assert reader.read() == (tmp_path / "target.csv").read_bytes()
    assert stat.S_ISFIFO(pipe.stat().st_mode)
