"""`--recipe mllib` of the bundled competitions, and the example in docs/spark.md."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SHARED, needs_shared, submitted
from sparking import needs_java, predictions_of, scores, store_of, stored_model

import harness

pytestmark = needs_java


def copied(name, workspace, folds=None):
    folder = shutil.copytree(
        ROOT / "competitions" / name, workspace / "competitions" / name, ignore=shutil.ignore_patterns("data")
    )
    if folds:
        with (folder / "competition.toml").open("a") as settings:
            settings.write(f"\n[recipes.mllib.cv]\nfolds = {folds}\n")
    return folder


def run_recipe(name, workspace, **options):
    return harness.run(name, recipe="mllib", workspace=workspace, quiet=True, **options)


@needs_shared
def test_titanic_gives_the_published_figures(tmp_path):
    data = SHARED / "data" / "titanic"
    copied("titanic", tmp_path, folds=2)
    run = run_recipe("titanic", tmp_path, data=data)
    assert min(scores(run).values()) > 0.7
    logistic, tree = (
        predictions_of(run, name, tmp_path).test[:, 0] for name in ("spark_logistic", "spark_tree")
    )
    assert 1 - logistic[:5] == pytest.approx([0.88009, 0.65334, 0.87767, 0.90130, 0.42752], abs=1e-5)
    answers = pd.read_csv(SHARED / "data" / "titanic.answers.csv").Survived
    accuracies = [((chance > 0.5) == answers).mean() for chance in (logistic, tree)]
    assert accuracies == pytest.approx([0.76316, 0.77751], abs=1e-5)
    train, model = pd.read_csv(data / "train.csv"), stored_model(run, "spark_tree", tmp_path)
    fitted = model.predict(train, store_of(tmp_path, "titanic"))[:, 0]
    assert ((fitted > 0.5) == train.Survived).mean() == pytest.approx(0.841751, abs=1e-6)
    assert model.summary["tree"].lstrip().startswith("If (SexIndex in")


@needs_shared
def test_house_prices_beats_the_walk_throughs_best_model_even_with_fewer_trees(tmp_path):
    recipe = copied("house_prices", tmp_path, folds=3) / "mllib_recipe.py"
    smaller = recipe.read_text().replace("numTrees=200, maxDepth=20", "numTrees=10, maxDepth=6")
    recipe.write_text(smaller.replace("GBTRegressor()", "GBTRegressor(maxIter=3)"))
    run = run_recipe("house_prices", tmp_path, data=SHARED / "data" / "house_prices")
    assert run.ensemble == "stack" and len(scores(run)) == 4
    answers = pd.read_csv(SHARED / "data" / "house_prices.answers.csv")
    assert np.sqrt(np.mean((np.log1p(submitted(run).SalePrice) - np.log1p(answers.SalePrice)) ** 2)) < 0.145
    ranking = pd.Series(stored_model(run, "spark_forest", tmp_path).summary["importances"]).nlargest(3)
    assert {"TotalSF", "OverallQual"} & set(ranking.index)


def test_heart_predicts_the_diagnosis_from_twelve_columns(tmp_path):
    run = run_recipe("heart", tmp_path)
    assert run.folds == "a 50% holdout" and run.cv_score > 0.75 and run.practice_score > 0.75
    summary = stored_model(run, "spark_logistic", tmp_path).summary
    assert len(summary["coefficients"]) == 12 and summary["coefficients"]["Number of vessels fluro"] > 0
    assert np.isfinite(summary["intercept"])


def test_the_documented_thal_label_does_not_beat_the_constant(tmp_path):
    folder = tmp_path / "competitions" / "thal"
    folder.mkdir(parents=True)
    page = (ROOT / "docs" / "spark.md").read_text()
    for name, content in re.findall(r"```\w+\n# competitions/thal/(\S+)\n(.*?)```", page, re.DOTALL):
        (folder / name).write_text(content)
    run = harness.run(
        "thal", data=ROOT / "competitions" / "heart" / "practice", workspace=tmp_path, quiet=True
    )
    assert run.constant_score > 0.9 and any("not beat the constant" in warning for warning in run.warnings)
    assert "Thallium" not in stored_model(run, "spark_logistic", tmp_path).summary["coefficients"]
