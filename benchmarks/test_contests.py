"""The default run on replays of real contests, beside AutoGluon on the same rows."""

import resource

import pytest
from contests import default_run, goal, needs_contests, needs_peers, peer_run

NAMES = ["amazon", "bank_churn", "abalone", "otto", "prudential", "hardness", "authors"]
MAX_SECONDS = 90
MAX_GIB = 3
PROCESSES = 3  # on 2 cores: the run and two workers

pytestmark = needs_contests


@pytest.mark.parametrize("name", NAMES)
def test_default_run(name, tmp_path):
    ours = default_run(name, tmp_path)
    largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"\n{name}: loss {ours.loss:.4f} in {ours.seconds:.0f} s; largest process so far {largest:.2f} GiB")
    assert ours.seconds <= MAX_SECONDS
    assert largest * PROCESSES <= MAX_GIB
    assert ours.loss <= goal(name)


@needs_peers
@pytest.mark.parametrize("name", NAMES)
def test_beside_autogluon(name, tmp_path):
    ours = default_run(name, tmp_path)
    peer = peer_run("autogluon", name, tmp_path)
    print(f"\n{name}: {ours.loss:.4f} in {ours.seconds:.0f} s; peer {peer.loss:.4f} in {peer.seconds:.0f} s")
    assert ours.loss <= peer.loss
