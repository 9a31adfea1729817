"""An edit is noticed wherever it is, by features, by models and by the answer to an unchanged run."""

import os
import sys
import zipfile

import pandas as pd
import pytest
from conftest import statuses, toy_table

from harness import Derive
from harness.base.environment import is_library

PLUGIN = """
import functools, importlib, os
from pathlib import Path
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

HERE = Path(__file__).parent
{code}

@hookimpl
def harness_features():
    return [Derive("bent", bend)]

@hookimpl
def harness_models():
    inside = FunctionTransformer(lambda rows: pd.DataFrame({{"bent": bend(rows)}}))
    return [
        Model("on_feature", Ridge(), features=["bent"]),
        Model("own", make_pipeline(inside, Ridge()), "raw", features=["b"]),
        Model("other", Ridge(), features=["a"]),
    ]
"""
READS = "def bend(rows): return rows.b ** int((HERE / {!r}).read_text())"

# The plugin's code and another file. In either, `POWER` is replaced by 1 and then by 2.
EDITS = {
    "eval": ("K = POWER\ndef bend(rows): return rows.eval('b ** @K')", None, None),
    "globals": ("def raised(b): return b**POWER\ndef bend(t): return globals()['raised'](t.b)", None, None),
    "partial": (
        "def raised(t, k): return t.b**k\n"
        "bend = functools.update_wrapper(functools.partial(raised, k=POWER), raised)",
        None,
        None,
    ),
    "attribute": ("def bend(rows): return rows.b ** bend.k\nbend.k = POWER", None, None),
    "side effect": ("os.environ['K'] = 'POWER'\ndef bend(t): return t.b ** int(os.environ['K'])", None, None),
    "late import": (
        "def bend(rows):\n    from lib import feats\n    return feats.raised(rows.b)",
        "lib/feats.py",
        "def raised(b): return b ** POWER",
    ),
    "import by name": (
        "def bend(rows): return rows.b ** importlib.import_module('feats').K",
        "feats.py",
        "K = POWER",
    ),
    "module passed on": (
        "import feats\ndef k(module): return module.K\ndef bend(rows): return rows.b ** k(feats)",
        "feats.py",
        "K = POWER",
    ),
    **{
        file: (READS.format(file), file, "POWER")
        for file in ("linked/k.txt", "aux/data/k.txt", "_aux/k.txt", "data/k.txt", ".k")
    },
}


@pytest.fixture
def curved(toy, monkeypatch):
    monkeypatch.setenv("K", "0")
    table, _ = toy_table(100)
    settings = {"metric": "rmse", "cv": {"folds": 2}, "ensemble": {"method": "best"}}
    toy.create(table.assign(y=table.b**2), test_rows=20, models=["on_feature", "own", "other"], **settings)
    (toy.workspace / "elsewhere").mkdir()
    (toy.folder / "linked").symlink_to(toy.workspace / "elsewhere")
    return toy


def write(file, text):
    """An edit keeps the file's size and time."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    os.utime(file, (1e9, 1e9))


def scores(run):
    return {model.name: model.cv_score for model in run.models}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_gives_the_new_score_and_leaves_other_models_alone(curved, edit):
    code, file, content = EDITS[edit]
    for power in "12":
        curved.plugin(PLUGIN.format(code=code.replace("POWER", power)))
        if file:
            write(curved.folder / file, content.replace("POWER", power))
        run = curved.run()
        assert (scores(run)["on_feature"] < 0.2) == (power == "2")
        assert (scores(run)["own"] < 0.2) == (power == "2")
    assert statuses(run)["other"] == "cached"


def test_a_comment_retrains_nothing_even_beside_code_that_cannot_be_followed(curved):
    source = PLUGIN.format(code=EDITS["eval"][0].replace("POWER", "1"))
    curved.plugin(source)
    curved.run()
    curved.plugin("# a comment\n\n" + source)
    assert set(statuses(curved.run()).values()) == {"cached"}


def test_editing_one_own_class_leaves_the_other_alone(toy):
    source = """
        from sklearn.linear_model import Ridge
        class First(Ridge):
            def predict(self, rows): return super().predict(rows) * {}
        class Second(Ridge):
            def predict(self, rows): return super().predict(rows) * 0.5
        @hookimpl
        def harness_models():
            return [Model("first", First()), Model("second", Second())]
    """
    toy.create(models=["first", "second"], cv={"folds": 2}).plugin(source.format(1))
    toy.run()
    toy.plugin(source.format(0.9))
    assert statuses(toy.run()) == {"first": "trained", "second": "cached"}


def test_a_file_that_a_feature_reads_from_anywhere_is_noticed(curved):
    file = curved.workspace / "k.txt"
    curved.plugin(PLUGIN.format(code=READS.format("../../k.txt")))
    for power in "121":
        write(file, power)
        assert (curved.run(models=["on_feature"]).cv_score < 0.2) == (power == "2")


@pytest.mark.parametrize(
    "code",
    [
        "def bend(rows): return rows.b ** pd.read_parquet(HERE.parents[1] / 'kept' / 'k.parquet').k[0]",
        "K = pd.read_parquet('FILE').k[0]\ndef bend(rows): return rows.b ** K",
    ],
)
def test_a_file_that_native_code_reads_from_elsewhere_is_noticed(curved, code):
    file = curved.workspace / "kept" / "k.parquet"
    file.parent.mkdir()
    curved.plugin(PLUGIN.format(code=code.replace("FILE", file.as_posix())))
    for power in (1, 2):
        pd.DataFrame({"k": [power]}).to_parquet(file)
        assert (curved.run(models=["on_feature"]).cv_score < 0.2) == (power == 2)


def test_a_notebooks_constant_is_noticed_through_eval(curved):
    notebook = {}
    exec(compile("bend = lambda rows: rows.eval('b ** @K')", "<cell>", "exec"), notebook)
    for notebook["K"] in (1, 2):
        run = curved.run(models=["linear"], add=[Derive("bent", notebook["bend"])])
        assert (run.cv_score < 0.2) == (notebook["K"] == 2)


@pytest.fixture
def imports_forgotten():
    yield
    for name in ("network", "network.ops", "zipped"):
        sys.modules.pop(name, None)


def test_a_library_under_pip_target_is_installed_code(curved, monkeypatch, imports_forgotten):
    target = curved.workspace / "target"
    # As PyTorch does: a module that is made up, and names a file that is nowhere.
    source = (
        "import sys, types\n"
        "class Ops(types.ModuleType):\n    __file__ = '_ops.py'\n    power = 2\n"
        "ops = sys.modules['network.ops'] = Ops('network.ops')\n"
        "def raised(b): return b ** ops.power\n"
    )
    write(target / "network" / "__init__.py", source)
    write(target / "network-1.0.dist-info" / "RECORD", "network/__init__.py,,\n")
    monkeypatch.syspath_prepend(target)
    curved.plugin(PLUGIN.format(code="import network\ndef bend(rows): return network.raised(rows.b)"))
    assert curved.run().cv_score < 0.2
    assert is_library(str(target / "network" / "__init__.py"))
    assert not is_library(str(target / "mine.py"))


@pytest.mark.parametrize("place", ["site-packages/code.zip", "code.zip"])
def test_a_library_may_be_imported_from_a_zip(curved, monkeypatch, imports_forgotten, place):
    archive = curved.workspace / place
    archive.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("zipped.py", "def bend(rows): return rows.b ** 2")
    monkeypatch.syspath_prepend(archive)
    curved.plugin(PLUGIN.format(code="from zipped import bend"))
    assert scores(curved.run())["own"] < 0.2
