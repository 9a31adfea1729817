import re

from conftest import ROOT, statuses

import harness

TUTORIAL = (ROOT / "docs" / "plugins.md").read_text()


def test_the_plugin_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", TUTORIAL, re.DOTALL)
    for block in blocks:
        if named := re.match(r"# (\S+\.py)\n", block):
            (file := tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(block)
    namespace = {}
    for block in blocks:
        if not re.match(r"# \S+\.py\n", block):
            exec(block, namespace)
    run = namespace["result"]
    assert statuses(run) == {"neighbours": "trained", "linear": "trained", "bayes": "trained"}
    assert {"Title", "TicketSize", "ticket_survival"} <= set(run.features)
    assert run.cv_score > run.constant_score + 0.15
    assert "brier" in {entry.name for entry in harness.plugins("titanic").entries["titanic"]}
