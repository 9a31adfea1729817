import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import Toy, statuses, submitted

import harness
from harness import InputError
from harness.base.environment import is_library
from harness.base.fingerprint import fingerprint
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.predictions import Predictions

PLUGIN = """
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
import helpers

POWER = {power}  {comment}

class Shifted(TransformerMixin, BaseEstimator):
    def fit(self, frame, y): return self
    def transform(self, frame):
        from late import SHIFT
        return (frame + SHIFT).abs()

@hookimpl
def harness_features():
    return [
        Derive("bent", lambda table: helpers.bend(table["a"]) ** POWER),
        Fitted("shifted", Shifted(), ["b"]),
    ]

@hookimpl
def harness_models():
    return [Model(name, LogisticRegression(), features=[column, "colour"]) for name, column in
            [("on_bent", "bent"), ("on_shifted", "shifted"), ("on_a", "a")]]
"""


def write_plugin(toy, power=1, comment="", bend="abs(x)", shift=1):
    toy.plugin(PLUGIN.format(power=power, comment=comment))
    toy.plugin(f"def bend(x): return {bend}", "helpers.py")
    toy.plugin(f"SHIFT = {shift}", "late.py")


def retrained(run):
    return [name for name, status in statuses(run).items() if status == "trained"]


def test_adding_a_model_trains_only_that_model(toy):
    toy.create().run()
    assert statuses(toy.run(models=["linear", "tree"])) == {"linear": "cached", "tree": "trained"}
    assert statuses(toy.run(fresh=True)) == {"linear": "trained"}


def test_an_edit_retrains_only_what_uses_it(toy):
    toy.create(models=["on_bent", "on_shifted", "on_a"])
    edits = {}
    write_plugin(toy)
    assert len(retrained(toy.run())) == 3
    for edit, expected in [
        ({"comment": "# no change\n\n"}, []),
        ({"power": 2}, ["on_bent"]),
        ({"bend": "abs(x + 1)"}, ["on_bent"]),
        ({"shift": 2}, ["on_shifted"]),
    ]:
        edits |= edit
        write_plugin(toy, **edits)
        assert retrained(toy.run()) == expected, edit


def test_a_changed_cell_or_side_file_is_noticed(toy):
    toy.create().plugin("""
        from pathlib import Path
        @hookimpl
        def harness_features():
            return [Derive("cut", lambda t: t["a"] > float(Path(__file__[:-9] + "cut.txt").read_text()))]
    """)
    (toy.folder / "cut.txt").write_text("0")
    scores = [toy.run().cv_score]
    (toy.folder / "cut.txt").write_text("1")
    scores.append(toy.run().cv_score)
    toy.train.assign(y=1 - toy.train.y.shift(fill_value=0)).to_csv(toy.data / "train.csv", index=False)
    scores.append(toy.run().cv_score)
    assert len(set(scores)) == 3


def test_an_unchanged_run_loads_neither_plugins_nor_pandas(toy):
    first = toy.create().run()
    heavy = {"pandas", "numpy", "harness_plugins"}
    code = f"import harness, sys; print(harness.run('toy').run, {heavy} & set(sys.modules))"
    for _ in range(2):  # the first call may see another sys.path than this process does
        shown = subprocess.run(
            [sys.executable, "-c", code], cwd=toy.workspace, capture_output=True, text=True
        )
    assert shown.stdout.split() == [first.run, "set()"]


def test_a_lost_or_edited_submission_is_written_again(toy):
    path = Path(toy.create().run().submission)
    content = path.read_bytes()
    path.write_text("edited")
    assert Path(toy.run().submission).read_bytes() == content


def start(toy):
    command = [sys.executable, "-m", "harness", "run", "toy", "--json"]
    return subprocess.Popen(command, cwd=toy.workspace, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def test_a_killed_run_resumes_to_the_same_bytes(toy, tmp_path_factory):
    models = ["lightgbm", "linear", "forest"]
    expected = Toy(tmp_path_factory.mktemp("undisturbed")).create(models=models).run()
    store = Store(find_competition("toy", toy.create(models=models).workspace))
    for folder, entries in [(store.datasets, 1), (store.outputs, 2), (store.trials, 2)]:
        process = start(toy)
        while process.poll() is None and len(list(folder.glob("*"))) < entries:
            time.sleep(0.002)
        process.kill()
        process.communicate()
    resumed = toy.run()
    assert "cached" in statuses(resumed).values()
    assert Path(resumed.submission).read_bytes() == Path(expected.submission).read_bytes()


def test_two_runs_at_once_agree_and_leave_a_sound_store(toy):
    toy.create(models=["lightgbm", "linear"])
    results = [json.loads(process.communicate()[0]) for process in [start(toy), start(toy)]]
    assert results[0]["submission_sha256"] == results[1]["submission_sha256"]
    assert toy.run(fresh=True).submission_sha256 == results[0]["submission_sha256"]


@pytest.mark.parametrize(("cores", "method"), [(1, "fork"), (3, "loky")])
def test_results_do_not_depend_on_the_workers(toy, monkeypatch, cores, method):
    expected = toy.create(models=["lightgbm", "mlp"]).run()
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", str(cores))
    monkeypatch.setattr("harness.engines.local.START_METHOD", method)
    assert toy.run(fresh=True).submission_sha256 == expected.submission_sha256
    assert toy.run(seed=1, models=["linear"]).keys["plan"] != expected.keys["plan"]


def test_predictions_and_records_outlive_the_cache_and_a_move(toy, tmp_path_factory):
    run = toy.create().run()
    moved = shutil.move(toy.workspace, tmp_path_factory.mktemp("moved") / "workspace")
    store = Store(find_competition("toy", moved))
    shutil.rmtree(store.cache)
    assert Path(store.load_run().submission).is_file()
    assert Predictions.load(store.trials, run.models[0].trial).oof.shape == (1, 240, 1)
    predicted = harness.predict("toy", Toy(moved).data / "test.csv", workspace=moved)
    assert predicted.y.tolist() == pytest.approx(submitted(store.load_run()).y.tolist())
    assert statuses(Toy(moved).run()) == {"linear": "cached"}


def test_a_newer_format_is_refused(toy):
    toy.create().run()
    (toy.workspace / ".harness" / "format.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer harness"):
        toy.run()


def test_fingerprints_tell_values_apart_and_ignore_identity():
    def scaled(factor):
        return lambda x: x * factor

    cyclic = []
    cyclic.append(cyclic)
    values = [1, 1.0, "1", b"1", [1], (1,), {1}, {1: 1}, [[1], 2], [1, [2]], scaled(1), scaled(2), cyclic]
    assert len(set(map(fingerprint, values))) == len(values)
    assert fingerprint(scaled(2), {"b", "a"}) == fingerprint(scaled(2), {"a", "b"})


def test_edits_in_less_usual_places_are_noticed(toy):
    source = """
        from collections import defaultdict
        from functools import cache
        from pathlib import Path
        import tools.scale

        WORTH = defaultdict(lambda: {default}, red=1)

        @cache
        def cut():
            return float(Path(__file__[:-9] + "data/more/cut.txt").read_text())

        @hookimpl
        def harness_features():
            return [Derive("f", lambda t: tools.scale.bend(t["colour"].map(WORTH) * (t["a"] > cut())))]
    """
    toy.create()
    (toy.folder / "tools").mkdir()
    (toy.data / "more").mkdir()
    state, seen = {"default": 0, "cut": 0, "power": 1}, set()
    for edit in [{}, {"default": 3}, {"cut": 1}, {"power": 2}]:
        state |= edit
        toy.plugin(source.format(**state))
        toy.plugin(f"def bend(x): return x ** {state['power']}", "tools/scale.py")
        if not seen or "cut" in edit:
            (toy.data / "more" / "cut.txt").write_text(str(state["cut"]))
        seen.add(toy.run().submission_sha256)
    assert len(seen) == 4


def test_another_environments_packages_are_not_the_users_code(tmp_path):
    assert is_library(str(tmp_path / "lib" / "site-packages" / "numpy" / "__init__.py"))
    assert not is_library(str(tmp_path / "competitions" / "toy" / "plugin.py"))
