"""Replays of real contests: the default run and a peer on the same rows, each in a fresh process.

The contests are in `contests/` of the folder that HARNESS_SHARED names. HARNESS_REPLAYS may name a folder
that `contests.py build` has filled already. HARNESS_PEER_PYTHON is the Python that has the peers.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from tables import HARNESS

CONTESTS = Path(os.environ.get("HARNESS_SHARED", Path(__file__).parents[2] / "shared")) / "contests"
PEER_PYTHON = os.environ.get("HARNESS_PEER_PYTHON")
PEER_SECONDS = os.environ.get("HARNESS_PEER_SECONDS", "120")

needs_contests = pytest.mark.skipif(not CONTESTS.is_dir(), reason="the contests are not beside the checkout")
needs_peers = pytest.mark.skipif(not PEER_PYTHON, reason="HARNESS_PEER_PYTHON is not set")


@dataclass(frozen=True)
class Result:
    loss: float  # on the replay's answers; lower is better
    seconds: float


def output(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


@cache
def _built():
    """The folder lasts as long as the process."""
    folder = tempfile.TemporaryDirectory()
    output(sys.executable, CONTESTS / "contests.py", "build", folder.name)
    return folder


def replay(name):
    return Path(os.environ.get("HARNESS_REPLAYS") or _built().name) / "replay" / name


def goal(name):
    with (CONTESTS / "results.tsv").open() as file:
        return next(
            float(row["goal"]) for row in csv.DictReader(file, delimiter="\t") if row["contest"] == name
        )


def _scored(name, submission, started):
    seconds = time.perf_counter() - started
    return Result(
        float(output(sys.executable, CONTESTS / "contests.py", "score", replay(name), submission)), seconds
    )


def default_run(name, workspace, *options):
    """`harness new` with only the metric given, then `harness run`. Both are timed."""
    metric = json.loads(replay(name).with_suffix(".json").read_text())["metric"]
    submission = workspace / "harness.csv"
    started = time.perf_counter()
    output(*HARNESS, "new", name, "--data", replay(name), "--metric", metric, cwd=workspace)
    output(*HARNESS, "run", name, "--out", submission, *options, cwd=workspace)
    return _scored(name, submission, started)


def peer_run(peer, name, workspace):
    """`peer` is "autogluon", "autogluon-tables" or "autogluon-timeseries"."""
    folder = replay(name)
    submission = workspace / "peer.csv"
    started = time.perf_counter()
    output(PEER_PYTHON, CONTESTS / "peers.py", peer, folder, submission, PEER_SECONDS, cwd=workspace)
    return _scored(name, submission, started)
