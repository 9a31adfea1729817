"""What `harness` exports is the same for a program and for a type checker."""

import ast
from pathlib import Path

import pytest

import harness


def test_every_export_is_typed_as_what_it_is():
    tree = ast.parse(Path(harness.__file__).read_text())
    block = next(node for node in tree.body if isinstance(node, ast.If))
    typed = {alias.asname: line.module for line in block.body for alias in line.names}
    assert typed == harness._MODULES


@pytest.mark.parametrize("name", harness.__all__)
def test_no_export_is_hidden_by_a_package_of_its_name(name):
    assert not (Path(harness.__file__).parent / name).exists()
    assert getattr(harness, name) is not None
