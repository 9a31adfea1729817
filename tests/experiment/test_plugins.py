import sys

import pytest
from conftest import statuses

import harness
from harness import InputError

MODEL = """
from sklearn.naive_bayes import GaussianNB
@hookimpl
def harness_models():
    return [Model("{name}", GaussianNB())]
"""


def workspace_plugin(toy, file, source):
    (toy.workspace / "plugins").mkdir(exist_ok=True)
    (toy.workspace / "plugins" / file).write_text("from harness import *\n" + source)


def sources(toy):
    entries = harness.plugins("toy", workspace=toy.workspace).entries["toy"]
    return {(entry.kind, entry.name): (entry.rank, entry.origin) for entry in entries}


def test_plugins_come_from_four_places_and_the_nearest_wins(toy, tmp_path_factory, monkeypatch):
    site = tmp_path_factory.mktemp("site")
    (site / "acme_models.py").write_text("from harness import *\n" + MODEL.format(name="acme"))
    (site / "acme-1.0.dist-info").mkdir()
    (site / "acme-1.0.dist-info" / "METADATA").write_text("Name: acme\nVersion: 1.0\n")
    (site / "acme-1.0.dist-info" / "entry_points.txt").write_text("[harness]\nacme = acme_models\n")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setitem(sys.modules, "acme_models", None)
    del sys.modules["acme_models"]
    toy.create(models=["acme", "team", "linear"])
    workspace_plugin(toy, "team.py", MODEL.format(name="team"))
    toy.plugin(MODEL.format(name="linear"))
    found = sources(toy)
    assert found["Model", "lightgbm"][0] == "built-in"
    assert found["Model", "acme"] == ("installed", str(site / "acme_models.py"))
    assert found["Model", "team"] == ("workspace", str(toy.workspace / "plugins" / "team.py"))
    assert found["Model", "linear"] == ("competition", str(toy.folder / "plugin.py"))
    assert len({model.cv_score for model in toy.run().models if not model.stacker}) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("@hookimpl\ndef harness_feature(): return []", "Did you mean 'harness_features'"),
        ("def harness_features(): return []", "needs the @hookimpl"),
        ("@hookimpl\ndef harness_models(contest): return []", "contest"),
        ("def broken(:", "SyntaxError"),
        ("import no_such_module", "no_such_module.*line 3"),
        ("@hookimpl\ndef harness_models(): return 1 / 0", "ZeroDivisionError.*line 4"),
        ("@hookimpl\ndef harness_models(): return ['lasso']", "list of Model"),
        ("@hookimpl\ndef harness_features(): return [Derive('x', nw.col('a'))] * 2", "'x' is already taken"),
        ("@hookimpl\ndef harness_features(): return [Derive('x', nw.col('y'))]", "'x'.*y"),
        ("@hookimpl\ndef harness_features(): return [Derive('x', lambda t: t['y'])]", "no column 'y'"),
    ],
)
def test_a_faulty_plugin_is_named(toy, source, message):
    toy.create().plugin(source)
    with pytest.raises(InputError, match=message) as caught:
        toy.run()
    assert str(toy.folder / "plugin.py") in str(caught.value)


def test_two_workspace_plugins_may_not_share_a_name(toy):
    toy.create()
    workspace_plugin(toy, "first.py", MODEL.format(name="twin"))
    workspace_plugin(toy, "second.py", MODEL.format(name="twin"))
    with pytest.raises(InputError, match=r"second\.py.*first\.py"):
        toy.run()


def test_an_own_metric_takes_three_lines(toy):
    toy.create(metric="brier").plugin("""
        @hookimpl
        def harness_metrics():
            score = lambda y, p: ((y - p) ** 2).mean()
            return [Metric("brier", score, needs="probability", greater_is_better=False)]
    """)
    run = toy.run()
    share = toy.train.y.mean()
    assert run.constant_score == pytest.approx(share * (1 - share))
    assert run.cv_score < 0.1


def test_models_can_be_passed_from_a_notebook(toy):
    from sklearn.compose import make_column_transformer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    picks_columns = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LinearSVC())
    run = toy.create().run(add=[harness.Model("mine", picks_columns)], models=["mine"])
    assert statuses(run) == {"mine": "trained"}
    assert run.cv_score > 0.9
    assert "<td>mine</td>" in run._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metrik": "auc"}, "unknown key 'metrik'. Did you mean 'metric'"),
        ({"cv": {"fold": 3}}, "unknown key 'cv.fold'. Did you mean 'folds'"),
        ({"recipes": {"r": {"model": []}}}, "unknown key 'recipes.r.model'. Did you mean 'models'"),
        ({"cv": {"kaggle": "slug"}}, "Move its line above"),
        ({"cv": {"folds": 1}}, "cv.folds"),
        ({"cv": {"gap": 1}}, "`gap` needs `time`"),
        ({"metric": None}, "'metric' is required"),
        ({"metric": "rocauk"}, "unknown metric 'rocauk'"),
        ({"models": ["lihgtgbm"]}, "Did you mean 'lightgbm'"),
        ({"drop": ["color"]}, "Did you mean 'colour'"),
        ({"cv": {"group": "color"}}, "Did you mean 'colour'"),
    ],
)
def test_a_faulty_setting_is_named(toy, settings, message):
    with pytest.raises(InputError, match=message):
        toy.create(**settings).run()


def test_a_recipe_overrides_the_settings(toy):
    toy.create(cv={"seed": 3}, recipes={"short": {"models": ["tree"], "cv": {"folds": 2}}})
    run = toy.run(recipe="short")
    assert (statuses(run), run.config["cv"]) == ({"tree": "trained"}, {"folds": 2, "seed": 3})
