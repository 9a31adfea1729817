import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import statuses, toy_table
from sklearn.base import BaseEstimator

from harness import InputError, Model
from harness.engines.local import LocalEngine
from harness.experiment.request import Request
from harness.experiment.survey import load_dataset
from harness.project.options import Options


class Faulty(BaseEstimator):
    def __init__(self, fault):
        self.fault = fault

    def fit(self, matrix, y):
        if self.fault == "raises":
            raise RuntimeError("out of luck")
        if self.fault == "crashes":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault == "hangs":
            time.sleep(600)
        return self

    def predict(self, matrix):
        return np.full(len(matrix), np.nan)


def test_a_failed_model_is_reported_and_the_rest_go_on(toy):
    causes = {"raises": "out of luck", "crashes": "SIGKILL", "hangs": "over 3 s", "blank": "NaN"}
    toy.create(models=[*causes, "linear"], timeout=3)
    run = toy.run(add=[Model(fault, Faulty(fault)) for fault in causes])
    assert statuses(run) == dict.fromkeys(causes, "failed") | {"linear": "trained"}
    for model in run.models[:4]:
        assert causes[model.name] in model.error
    assert run.cv_score > 0.9


def test_with_no_model_left_the_exit_code_is_1(toy):
    toy.create(models=["bad"]).plugin("""
        from sklearn.linear_model import LogisticRegression
        print("a plugin's own output")
        @hookimpl
        def harness_models():
            return [Model("bad", LogisticRegression(C=-1))]
    """)
    result = toy.cli("run", "toy", "--json")
    assert (result.returncode, result.stdout) == (1, "")
    assert "No model was trained. bad: InvalidParameterError" in result.stderr


def rewrite(change, file="train.csv"):
    return lambda toy: change(toy.train if file == "train.csv" else toy.answers).to_csv(
        toy.data / file, index=False
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda toy: (toy.data / "train.csv").unlink(), "train"),
        (lambda toy: (toy.data / "train.csv").write_text(""), "train.csv"),
        (rewrite(lambda table: table[:0]), "train.csv"),
        (rewrite(lambda table: table.drop(columns="y")), "'y'"),
        (rewrite(lambda table: table.drop(columns="id"), "test.csv"), "'id'"),
        (rewrite(lambda table: table.assign(y=1)), "one class"),
        (rewrite(lambda table: table.assign(y=None)), "blank"),
        (rewrite(lambda table: table.assign(id=table.id // 2)), "id"),
        (rewrite(lambda table: table[["id", "y"]][1:], "sample_submission.csv"), "lacks ids"),
        (rewrite(lambda table: table[["id", "y", "a"]], "sample_submission.csv"), "sample_submission.csv"),
        (lambda toy: toy.configure(metric="acuracy"), "Did you mean 'accuracy'"),
        (lambda toy: toy.configure(target="colour", metric="rmse"), "needs numbers"),
        (lambda toy: toy.configure(target="a", metric="rmsle"), "non-negative"),
        (lambda toy: toy.configure(weight="a"), "none negative"),
    ],
)
def test_bad_input_is_refused_and_earlier_results_stay(toy, damage, message):
    toy.create().run()

    def results():
        files = [file for file in toy.workspace.rglob("*") if file.is_file()]
        return {
            file: file.read_bytes()
            for file in files
            if not {"cache", "competitions"} & set(file.parts[-4:-1]) or "runs" in file.parts
        }

    before = results()
    damage(toy)
    with pytest.raises(InputError, match=message):
        toy.run()
    assert results() == before


def test_the_command_line_gives_one_plain_message_and_exit_2(toy):
    toy.create()
    for arguments, message in [
        (["run", "tyo"], "Did you mean 'toy'"),
        (["run", "toy", "--data", "nowhere"], "nowhere"),
        (["run", "toy", "--preset", "quik"], "Did you mean 'quick'"),
        (["run", "toy", "--out", toy.data / "test.csv"], "would replace"),
        (["run", "../toy"], "not a competition name"),
    ]:
        result = toy.cli(*arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert message in result.stderr


def test_json_is_alone_on_standard_output(toy):
    result = toy.create().cli("run", "toy", "--json", "--out", "copy.csv")
    run = json.loads(result.stdout)
    assert (run["data"], run["engine"], run["metric"], run["practice_score"]) == (
        "custom",
        "local",
        "auc",
        None,
    )
    assert {"name", "status", "cv_score", "seconds"} <= set(run["models"][0])
    stored = toy.workspace / "submissions" / "toy" / f"{run['run']}.csv"
    assert Path(run["submission"]).read_bytes() == stored.read_bytes()


def test_workers_follow_the_cpu_quota_and_the_free_memory(toy, monkeypatch):
    table, signal_ = toy_table()
    request = Request.of(
        "toy", Options(workspace=toy.create(table.assign(y=signal_), metric="rmse").workspace)
    )
    dataset = load_dataset(request)
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert LocalEngine(dataset, request.store).slots == 1
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("HARNESS_MEMORY_GB", "0.5")
    assert LocalEngine(dataset, request.store).slots == 2
    monkeypatch.setenv("HARNESS_MEMORY_GB", "0.00001")
    with pytest.raises(InputError, match="--engine spark"):
        toy.run()
