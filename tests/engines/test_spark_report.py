from sparking import needs_java, shrink_memory

import harness

pytestmark = needs_java

TREE = """
from pyspark.ml.classification import DecisionTreeClassifier

@hookimpl
def harness_models():
    return [Model("own_tree", DecisionTreeClassifier(maxDepth=2), "trees")]
"""


def test_a_distributed_runs_models_are_described_by_column_name(toy, monkeypatch):
    shrink_memory(monkeypatch)
    toy.create(engine="spark", models=["spark_linear", "own_tree"], cv={"holdout": 0.4}).plugin(TREE)
    assert toy.run().warnings == []
    models = harness.report("toy", workspace=toy.workspace).models
    assert models.notes == []
    assert [row[0] for row in models.blocks["Permutation importance of the ensemble"].rows][:2] == ["a", "b"]
    assert models.blocks["own_tree: importances"].rows[0][0] == "a"
    assert "If (a <= " in models.blocks["own_tree: the tree"].text
    intercept, largest, *_ = models.blocks["spark_linear: coefficients"].rows
    assert (intercept[0].text, largest[0]) == ("(intercept)", "a")
