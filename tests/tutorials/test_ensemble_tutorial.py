import re

from conftest import ROOT, submitted


def test_the_examples_of_ensemblers_and_finishes_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plugin, notebook = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "ensembles.md").read_text(), re.S)
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "ensembling.py").write_text(plugin)
    namespace = {}
    exec(notebook, namespace)
    run = namespace["result"]
    steps = [name.rpartition(", ")[2] for name in run.candidates]
    assert steps == ["best", "blend", "stack", "median", "rescale", "thousands"]
    assert max(run.candidates.values()) < run.constant_score / 2
    assert run.ensemble.endswith("thousands")
    assert (submitted(run).SalePrice % 1000 == 0).all()
