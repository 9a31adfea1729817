import io
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import submitted, toy_table

import harness
from harness import InputError
from harness.experiment.experiment import open_experiment
from harness.experiment.request import Request
from harness.pipeline.publish import publish
from harness.pipeline.repeating import repeated_trial
from harness.project.options import Options
from harness.training.spaces import random_point, variant

PLUGIN = """
from sklearn.linear_model import Ridge
from sklearn.preprocessing import TargetEncoder
import helpers

class Own(Ridge):
    def predict(self, matrix):
        return super().predict(matrix) * helpers.SHRINK

@hookimpl
def harness_features():
    return [
        Derive("initial", lambda table: table["colour"].str[0]),
        GroupStat("typical", "initial", "a", "mean"),
        Fitted("encoded", TargetEncoder(), ["initial"]),
    ]

@hookimpl
def harness_models():
    return [Model("own", Own())]
"""


@pytest.mark.parametrize(
    "settings", [{"ensemble": {"method": "stack"}}, {"refit": True, "ensemble": {"method": "blend"}}]
)
def test_one_row_in_another_process_gets_its_submission_value(toy, settings):
    table, signal = toy_table()
    toy.create(
        table.assign(y=signal + table.a**2), metric="rmse", models=["own", "lightgbm", "mlp"], **settings
    )
    toy.plugin(PLUGIN)
    toy.plugin("SHRINK = 0.9", "helpers.py")
    expected = submitted(toy.run())
    toy.plugin("SHRINK = 0", "helpers.py")  # the run's own code is what predicts
    toy.answers[7:8].drop(columns="y").to_csv(toy.workspace / "one.csv", index=False)
    alone = pd.read_csv(io.StringIO(toy.cli("predict", "toy", "one.csv").stdout))
    assert alone.id[0] == expected.id[7]
    assert alone.y[0] == pytest.approx(expected.y[7], abs=1e-5)


def test_the_default_portfolio_predicts_the_test_file_again(toy):
    table, signal = toy_table()
    toy.create(
        table.assign(y=np.where(signal > 1, "high", np.where(signal > -1, "mid", "low"))),
        metric="log_loss",
        models=None,
    )
    expected = submitted(toy.run())
    again = harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)
    assert np.allclose(again.iloc[:, 1:], expected.iloc[:, 1:], atol=1e-4)


def test_a_refit_uses_every_row_and_reuses_the_folds(toy):
    from sklearn.linear_model import LinearRegression

    table, signal = toy_table()
    toy.create(table.assign(y=signal), metric="rmse", models=["plain"])
    added = [harness.Model("plain", LinearRegression(), "raw", features=["a", "b"])]
    averaged, refitted = toy.run(add=added), toy.run(add=added, refit=True)
    expected = LinearRegression().fit(toy.train[["a", "b"]], toy.train.y).predict(toy.answers[["a", "b"]])
    assert np.allclose(submitted(refitted).y, expected, atol=1e-9)
    assert not np.allclose(submitted(averaged).y, expected, atol=1e-6)
    assert refitted.cv_score == averaged.cv_score


def test_a_whole_table_feature_cannot_score_new_rows(toy):
    toy.create().run(add=[harness.Derive("lag", lambda table: table["a"].shift(), whole_table=True)])
    with pytest.raises(InputError, match=r"'lag'.*whole table"):
        harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace)


def test_new_rows_must_have_the_columns(toy):
    toy.create().run()
    toy.answers.drop(columns="b").to_csv(toy.workspace / "rows.csv", index=False)
    with pytest.raises(InputError, match="b"):
        harness.predict("toy", toy.workspace / "rows.csv", workspace=toy.workspace)


def predict(toy, **options):
    return harness.predict("toy", toy.data / "test.csv", workspace=toy.workspace, **options)


def test_a_cleaned_run_is_refitted_as_it_was_whatever_the_settings_say_now(toy, capsys):
    table, signal = toy_table()
    stack = {"method": "stack", "stacker": "linear", "passthrough": True}
    toy.create(table.assign(y=signal), metric="rmse", models=["own", "tree"], ensemble=stack)
    toy.plugin(PLUGIN)
    toy.plugin("SHRINK = 0.9", "helpers.py")
    run = toy.run(refit=True)
    toy.configure(drop=["b"], cv={"folds": 3}, models=["tree"], features=[], ensemble=None)
    latest = toy.run()
    harness.clean("toy", workspace=toy.workspace)
    toy.plugin("SHRINK = 0.5", "helpers.py")
    with pytest.raises(InputError, match="'own' now predicts otherwise"):
        predict(toy, run=run.run)
    toy.plugin("SHRINK = 0.9  # as it was", "helpers.py")
    assert np.allclose(predict(toy, run=run.run).y, submitted(run).y)
    assert "Warning" not in capsys.readouterr().err
    assert np.allclose(predict(toy, run=run.run).y, submitted(run).y)
    assert "Refitting" not in capsys.readouterr().err
    assert harness.runs("toy", workspace=toy.workspace).latest == latest.run


def test_a_refit_needs_the_runs_data(toy):
    toy.create().run()
    shutil.rmtree(toy.workspace / ".harness" / "competitions" / "toy" / "cache")
    toy.train[1:].to_csv(toy.data / "train.csv", index=False)
    with pytest.raises(InputError, match=r"cannot be reproduced: The data.*has changed"):
        predict(toy)


def test_a_budgets_variants_and_repeats_are_refitted(toy, capsys):
    table, signal = toy_table(120)
    toy.create(
        table.assign(y=signal), metric="rmse", models=["tree"], cv={"folds": 2}, ensemble={"method": "mean"}
    )
    toy.plugin("""
        @hookimpl
        def harness_ensemblers():
            return [Ensembler("mean", lambda outputs: outputs.mean(axis=0))]
    """)
    with open_experiment(Request.of("toy", Options(workspace=toy.workspace, quiet=True))) as experiment:
        tree = experiment.models["tree"]
        varied = variant(tree, 3, random_point(tree, 3, seed=0))
        trials = [repeated_trial(experiment, tree, repeats=1), experiment.trial(varied)]
        with experiment.trainer() as trainer:
            run = publish(experiment, trainer.train(trials))
    assert len(run.weights) == 2
    shutil.rmtree(experiment.store.cache)
    assert np.allclose(predict(toy).y, submitted(run).y)
    assert "Warning" not in capsys.readouterr().err
