"""The examples in docstrings run."""

import doctest
from importlib import import_module

import pytest
from conftest import ROOT

MODULES = [
    ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    for package in (ROOT / "harness", ROOT / "plugins" / "harness_plugins")
    for file in sorted(package.rglob("*.py"))
    if ">>> " in file.read_text()
]


@pytest.mark.parametrize("module", MODULES)
def test_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert attempted and not failed
