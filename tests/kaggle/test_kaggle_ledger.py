"""The ledger, which needs no network."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

import harness
from harness import InputError
from harness.commands.submissions import agreement
from harness.project.ledger import Entry, ledger_file, locked, read_ledger
from harness.project.workspace import find_competition


@pytest.fixture
def folder(tmp_path):
    return find_competition("titanic", tmp_path)


def entry(ref, cv, public, **fields):
    scores = {"metric": "accuracy", "cv_score": cv, "public_score": public, "run": f"run{ref}"}
    return Entry("titanic", f"2026-01-{ref:02}T10:00:00+00:00", "complete", ref=ref, **scores | fields)


def test_no_ledger_is_an_empty_one(folder):
    assert read_ledger(folder) == [] and not folder.submissions.exists()


def test_a_ledger_of_format_1_opens(folder):
    stored = {"slug": "titanic", "date": "2026-01-01T10:00:00+00:00", "status": "complete", "ref": 1}
    stored |= {"run": "run1", "metric": "accuracy", "cv_score": 0.8, "public_score": 0.75}
    folder.submissions.mkdir(parents=True)
    ledger_file(folder).write_text(json.dumps({"format": 1, "entries": [stored]}))
    assert read_ledger(folder) == [entry(1, 0.8, 0.75)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "damaged.*harness submissions titanic"),
        ('{"format": 1, "entries": [{"slug": 3}]}', "damaged"),
        ('{"format": 2}', "newer harness"),
    ],
)
def test_an_unreadable_ledger_is_refused_and_kept(folder, text, message):
    folder.submissions.mkdir(parents=True)
    ledger_file(folder).write_text(text)
    with pytest.raises(InputError, match=message), locked(folder) as ledger:
        ledger.save()
    assert ledger_file(folder).read_text() == text


def test_agreement_counts_each_run_once_under_the_latest_metric():
    entries = [entry(1, 9.0, 0.1, metric="rmse"), entry(2, 0.80, 0.76), entry(3, 0.82, 0.79)]
    entries += [
        entry(4, 0.84, 0.78),
        entry(5, 0.84, 0.78, run="run4"),
        entry(6, None, 0.9),
        entry(7, 0.9, None),
    ]
    found = agreement(entries, "public")
    assert (found.runs, found.pairs, found.pairs_in_order) == (3, 3, 2)
    assert (found.mean_gap, found.rank_correlation) == pytest.approx((-0.13 / 3, 0.5))
    assert agreement(entries, "private") is None
    assert agreement([entry(n, 0.8, n / 10) for n in (1, 2, 3)], "public").rank_correlation is None


def test_the_offline_list_shows_this_slugs_uploads_as_text(folder, capsys):
    with locked(folder) as ledger:
        hostile = entry(1, 0.8, 0.75, description="<b>[red]\x1b[2J")
        ledger.merge([hostile, replace(entry(2, 0.5, 0.5), slug="another")])
        ledger.save()
    history = harness.submissions("titanic", offline=True, workspace=folder.workspace)
    history.show()
    shown = capsys.readouterr().out
    assert history.submissions == [hostile]
    assert "<b>[red]\\x1b[2J" in shown and "The public score is 0.05000 below CV (1 run)." in shown
    assert "&lt;b&gt;" in history._repr_html_()


def test_reading_the_ledger_and_the_adapter_import_nothing_heavy():
    code = "import sys, harness.cli.program, harness.kaggle.adapter; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"kaggle", "kagglesdk", "requests", "pandas", "numpy"} & set(loaded.stdout.split())
