"""The text of a new `competition.toml` and `plugin.py`. Column names enter both only as quoted strings."""

import copy
import textwrap
import tomllib
from collections.abc import Sequence
from typing import Any

import tomlkit

from harness.base.errors import InputError
from harness.experiment.survey import Survey
from harness.project.config import CrossValidation
from harness.task.structure.findings import Finding

SLUG_EXAMPLE = '# kaggle = "SLUG"  # for `harness download` and `harness submit`\n'
# Comments only: a live [cv] would capture every key that the user adds at the end of the file.
CV_EXAMPLE = f"""
# [cv]
# folds = {CrossValidation().folds}
# group = "COLUMN"  # keeps related rows in one fold
# time = "COLUMN"   # validates on later rows
"""

PLUGIN = '''\
"""Your features and models. Uncomment an example, or add one, then: harness check {name}"""

import narwhals as nw
from sklearn.linear_model import {estimator}

from harness import Derive, GroupStat, Model, hookimpl


@hookimpl
def harness_features(competition):
    return [
{features}    ]


@hookimpl
def harness_models(competition):
    return [
        # Model("my_linear", {estimator}({penalty})),
    ]
'''


def parse_settings(lines: Sequence[str]) -> dict[str, Any]:
    """`KEY=VALUE` lines as TOML. A value that is no TOML, such as a bare word, is a string."""
    document = []
    for line in lines:
        key, equals, value = line.partition("=")
        try:
            tomllib.loads(line)
        except tomllib.TOMLDecodeError:
            line = f"{key}{equals}{tomlkit.string(value.strip()).as_string()}" if equals else line
        document.append(line)
    try:
        return tomllib.loads("\n".join(document))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"--set takes KEY=VALUE, as in competition.toml: {error}") from None


def config_text(settings: dict[str, Any], findings: Sequence[Finding] = ()) -> str:
    """The given settings and the findings' own, each finding with its reason as a comment."""
    settings = copy.deepcopy(settings)
    comments: dict[str, list[str]] = {}
    for finding in findings:
        for key, value in finding.settings.items():
            if isinstance(value, dict):
                settings[key] = settings.get(key, {}) | value
            else:
                settings[key] = [*settings.get(key, []), *value] if isinstance(value, list) else value
        if finding.settings:
            comments.setdefault(next(iter(finding.settings)), []).extend(textwrap.wrap(finding.note, 100))
    text = "" if "kaggle" in settings else SLUG_EXAMPLE
    for key, value in sorted(settings.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            text += "\n"
        for line in comments.get(key, ()):
            text += f"# {''.join(filter(str.isprintable, line))}\n"
        text += tomlkit.dumps({key: value})
    return text + ("" if "cv" in settings else CV_EXAMPLE)


def plugin_text(name: str, found: Survey | None = None) -> str:
    """A starter plugin, with examples on the competition's own columns."""
    lines = [f"# {example}," for example in _examples(found.dataset.kinds if found else {})]
    classifies = found is not None and found.task.classifies
    return PLUGIN.format(
        name=name,
        estimator="LogisticRegression" if classifies else "Ridge",
        penalty="C=0.03, max_iter=300" if classifies else "alpha=30",
        features="".join(f"        {line}\n" for line in lines),
    )


def _examples(kinds: dict[str, Any]) -> list[str]:
    numbers, categories, texts = (
        [name for name in kinds if kinds[name] == kind] for kind in ("number", "category", "text")
    )
    examples = []
    if numbers:
        examples.append(f"Derive('my_product', nw.col({numbers[0]!r}) * nw.col({numbers[-1]!r}))")
    if numbers and categories:
        examples.append(f"GroupStat('my_mean', by={categories[0]!r}, column={numbers[0]!r}, stat='mean')")
    words = [*texts, *categories]
    if words:
        examples.append(f"Derive('my_initial', lambda rows: rows[{words[0]!r}].str[:1])")
    return examples or ["Derive('my_product', nw.col('width') * nw.col('height'))"]
