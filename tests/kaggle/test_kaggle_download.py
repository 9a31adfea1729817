"""Downloading and signing in, with the real client against the stand-in."""

import json
import random
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from kaggle_stand_in import HANG_UP, KEY, SILENCE, SLUG, TOKEN, USER, Reply, error, serving, zipped

import harness
from harness import HarnessError, InputError
from harness.commands.download import fetch_into
from harness.kaggle.adapter import evaluation_metric

TRAIN, TEST = b"id,a,y\n1,2,0\n", b"id,a\n2,3\n"
FILES = {"train.csv": TRAIN, "test.csv": TEST}


@pytest.fixture
def kaggle(tmp_path_factory, monkeypatch):
    with serving(tmp_path_factory.mktemp("home"), monkeypatch) as server:
        server.archive = zipped({"train.csv.zip": zipped({"train.csv": TRAIN}), "test.csv": TEST})
        yield server


@pytest.fixture
def toy(toy):
    toy.folder.mkdir(parents=True)
    toy.settings = {"id": "id", "target": "y", "metric": "auc"}
    toy.configure(kaggle=SLUG)
    return toy


def download(toy, **options):
    return harness.download("toy", workspace=toy.workspace, quiet=True, **options)


def visible(directory):
    return {file.name: file.read_bytes() for file in directory.glob("[!.]*")}


def fill(toy, files):
    toy.data.mkdir()
    for name, content in files.items():
        (toy.data / name).write_bytes(content)


def test_data_is_fetched_once_unless_a_file_goes_missing(toy, kaggle):
    first = download(toy)
    assert first.fetched and first.files == {"test.csv": len(TEST), "train.csv": len(TRAIN)}
    assert visible(toy.data) == FILES
    kaggle.calls.clear()
    assert not download(toy).fetched and not kaggle.calls
    (toy.data / "test.csv").unlink()
    assert download(toy).fetched and visible(toy.data) == FILES


def test_files_fetched_by_hand_count_as_there(toy, kaggle):
    fill(toy, FILES)
    assert not download(toy).fetched and not kaggle.calls


def test_only_force_replaces_a_users_file_and_other_files_stay(toy, kaggle):
    mine = {"train.csv": b"edited", "original.csv": b"extra"}
    fill(toy, mine)
    with pytest.raises(InputError, match=r"differ from yours.*train\.csv.*--force"):
        download(toy)
    assert visible(toy.data) == mine
    download(toy, force=True)
    assert visible(toy.data) == FILES | {"original.csv": b"extra"}


def test_a_corrupt_download_leaves_good_data_and_is_not_kept(toy, kaggle):
    fill(toy, FILES)
    kaggle.archive = zipped({"test.csv": b"new", "train.csv.zip": b"not a zip"})
    with pytest.raises(InputError, match=r"Kaggle's archive of toy-cup cannot be unpacked.*unchanged"):
        download(toy, force=True)
    assert visible(toy.data) == FILES
    assert {file.name for file in toy.data.glob(".*")} <= {".download.lock"}


def test_an_interrupted_download_leaves_good_data_and_resumes(toy, kaggle, monkeypatch):
    fill(toy, FILES)
    large = random.Random(0).randbytes(400_000)
    kaggle.archive = zipped({"train.csv": large})
    kaggle.script("GetArchive", kaggle.archive_reply(cut_at=200_000))
    with monkeypatch.context() as impatient:
        impatient.setenv("HARNESS_KAGGLE_TIMEOUT", "1")  # less than the client's pause before a retry
        with pytest.raises(HarnessError, match="interrupted, and your data is unchanged"):
            download(toy, force=True)
    assert visible(toy.data) == FILES
    download(toy, force=True)
    assert visible(toy.data)["train.csv"] == large
    assert kaggle.ranges[-1] > 100_000


def test_a_new_competition_can_fetch_its_data_and_metric(toy, kaggle):
    fetch_into(SLUG, toy.data)
    assert visible(toy.data) == FILES and not download(toy).fetched
    assert evaluation_metric(SLUG) == "Roc Auc Score"


def test_unaccepted_rules_name_the_page(toy, kaggle):
    kaggle.competition["userHasEntered"] = False
    with pytest.raises(InputError, match=r"https://www\.kaggle\.com/competitions/toy-cup/rules"):
        download(toy)


@pytest.mark.parametrize(
    ("slug", "message"),
    [
        ("toy-cpu", "no competition 'toy-cpu'"),
        ("https://www.kaggle.com/c/toy-cup", "not a Kaggle slug"),
        (None, "not linked to Kaggle"),
    ],
)
def test_a_wrong_slug(toy, kaggle, slug, message):
    toy.configure(kaggle=slug)
    with pytest.raises(InputError, match=message):
        download(toy)
    assert not toy.data.exists()


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (error(429, "RESOURCE_EXHAUSTED", Retry_After="90"), "rate limiting.*in 90 seconds"),
        (error(503, "Unavailable"), r"server error, HTTP 503 \(Unavailable\)"),
        (Reply(body=b"<html>Sign in to the wifi</html>"), "answer could not be read"),
        (HANG_UP, "connection to Kaggle failed"),
        (SILENCE, "did not answer within 1 seconds.*HARNESS_KAGGLE_TIMEOUT"),
    ],
)
def test_passing_trouble_is_not_blamed_on_the_user(toy, kaggle, monkeypatch, reply, message):
    if reply is SILENCE:
        monkeypatch.setenv("HARNESS_KAGGLE_TIMEOUT", "1")
    kaggle.script("GetCompetition", reply)
    with pytest.raises(HarnessError, match=message) as caught:
        download(toy)
    assert caught.value.exit_code == 1


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"KAGGLE_USERNAME": None, "KAGGLE_KEY": None}, "No Kaggle credentials.*kaggle auth login"),
        ({"KAGGLE_KEY": ""}, "No Kaggle credentials"),
        ({"KAGGLE_KEY": "made-up-wrong-key"}, "rejected your credentials"),
        ({"KAGGLE_API_TOKEN": "made-up-dead-token"}, "token in KAGGLE_API_TOKEN is expired or revoked"),
        ({"HARNESS_KAGGLE_TIMEOUT": "soon"}, "positive number of seconds"),
    ],
)
def test_bad_credentials_and_settings(toy, kaggle, monkeypatch, capfd, environment, message):
    for name, value in environment.items():
        monkeypatch.delenv(name) if value is None else monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message) as caught:
        download(toy)
    assert "made-up" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "content"),
    [("access_token", TOKEN), ("kaggle.json", json.dumps({"username": USER, "key": KEY}))],
)
def test_credentials_in_files_work_and_are_never_shown(toy, kaggle, monkeypatch, capfd, name, content):
    monkeypatch.delenv("KAGGLE_USERNAME")
    monkeypatch.delenv("KAGGLE_KEY")
    monkeypatch.setenv("VERBOSE", "1")  # the client then prints its Authorization header
    (Path.home() / ".kaggle").mkdir()
    (Path.home() / ".kaggle" / name).write_text(content)
    kaggle.script("DownloadDataFiles", error(400, f"Echo of {TOKEN if content == TOKEN else KEY}"))
    with pytest.raises(InputError, match=r"HTTP 400 \(Echo of \*\*\*\)"):
        download(toy)
    assert capfd.readouterr() == ("", "")


def test_the_tests_processes_reach_only_the_stand_in(kaggle):
    def connect(port):
        code = f"import socket; socket.socket().connect(('127.0.0.1', {port}))"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr

    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "blocked" in connect(other.getsockname()[1])
    assert connect(kaggle.server_port) == ""
