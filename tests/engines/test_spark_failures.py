"""A plugin's pyspark.ml model that raises is reported with the plugin's file and line."""

import pytest
from sparking import needs_java, shrink_memory

pytestmark = needs_java
PLUGIN = """
    from pyspark.ml import Pipeline, Transformer
    from pyspark.ml.classification import LogisticRegression

    class OnTheDriver(LogisticRegression):
        def _fit(self, rows):
            raise KeyError("oops")  # driver

    class Misspelt(LogisticRegression):
        def _fit(self, rows):
            return super()._fit(rows.select("oops"))  # spark

    class OnAWorker(Transformer):
        def _transform(self, rows):
            def broken(batches):
                raise KeyError("oops")  # worker

            return rows.mapInArrow(broken, rows.schema)

    @hookimpl
    def harness_models():
        piped = Pipeline(stages=[OnAWorker(), LogisticRegression()])
        return [Model("driver", OnTheDriver()), Model("spark", Misspelt()), Model("worker", piped, "dense")]
"""


@pytest.mark.parametrize("distributed", [False, True])
def test_wherever_it_raises(toy, monkeypatch, distributed):
    if distributed:
        shrink_memory(monkeypatch)
    models = ["driver", "spark", "worker", "spark_linear"]
    toy.create(engine="spark", models=models, cv={"holdout": 0.4}, features=[]).plugin(PLUGIN)
    errors = {model.name: model.error for model in toy.run().models}
    file = toy.folder / "plugin.py"
    lines = {line.partition("# ")[2]: number for number, line in enumerate(file.read_text().split("\n"), 1)}
    for name in ("driver", "worker"):
        assert errors[name] == f"KeyError: 'oops' ({file}, line {lines[name]})"
    assert "`oops`" in errors["spark"] and errors["spark"].endswith(f"({file}, line {lines['spark']})")
