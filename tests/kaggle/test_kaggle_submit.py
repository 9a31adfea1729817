"""Uploading, with the real client against the stand-in."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from conftest import Toy
from kaggle_stand_in import BASIC, HANG_UP, KEY, SILENCE, SLUG, Reply, error, serving, zipped

import harness
from harness import HarnessError, InputError
from harness.kaggle import sending
from harness.project.ledger import ledger_file, read_ledger
from harness.project.store import Store
from harness.project.workspace import find_competition


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    toy = Toy(tmp_path_factory.mktemp("trained")).create(sample={"y": 0.5}, kaggle=SLUG)
    toy.run()
    return toy


@pytest.fixture
def toy(trained, tmp_path):
    """A copy of the trained workspace."""
    toy = Toy(Path(shutil.copytree(trained.workspace, tmp_path / "workspace")))
    toy.settings = dict(trained.settings)
    toy.place = find_competition("toy", toy.workspace)
    toy.latest = Store(toy.place).load_run()
    return toy


@pytest.fixture
def kaggle(trained, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(sending, "POLL_SECONDS", 0.05)
    with serving(tmp_path_factory.mktemp("home"), monkeypatch) as server:
        server.answers = trained.answers
        yield server


@pytest.fixture
def impatient(kaggle, monkeypatch):
    monkeypatch.setenv("HARNESS_KAGGLE_TIMEOUT", "1")


def submit(toy, file=None, **options):
    return harness.submit("toy", file, workspace=toy.workspace, quiet=True, **options)


def own_file(toy, change=lambda table: table.assign(y=1 - table.y), **writing):
    path = toy.workspace / "mine.csv"
    change(pd.read_csv(toy.latest.submission)).to_csv(path, index=False, **writing)
    return path


def test_download_run_submit_and_score_from_the_command_line(toy, kaggle, monkeypatch):
    monkeypatch.setenv("VERBOSE", "1")
    kaggle.archive = zipped({file.name: file.read_bytes() for file in toy.data.iterdir()})
    for directory in (toy.data, toy.workspace / ".harness", toy.workspace / "submissions"):
        shutil.rmtree(directory)
    steps = [
        ["download"],
        ["run", "--submit", "--json"],
        ["submit", "-m", "again"],
        ["submissions", "--json"],
    ]
    results = [toy.cli(command, "toy", *options) for command, *options in steps]
    assert [result.returncode for result in results] == [0] * 4, [result.stderr for result in results]

    run, history = json.loads(results[1].stdout), json.loads(results[3].stdout)
    [sent] = kaggle.blobs.values()
    public = round(kaggle.scores(sent)[0], 5)
    assert sent == Path(run["submission"]).read_bytes() and run["data"] == "kaggle" and public > 0.9
    upload = run["upload"]
    assert (upload["public_score"], upload["rank"], upload["submissions_left"]) == (public, 3, 4)
    assert f"run {run['run']}, auc CV {run['cv_score']:.6g}" in kaggle.submissions[0]["description"]
    for expected in ("already uploaded", f"{run['cv_score']:.5f}", f"{public:.5f}", "position: 3 of 4"):
        assert expected in results[2].stdout
    assert history["agreement"]["public"]["mean_gap"] == pytest.approx(public - run["cv_score"])

    written = [file.read_bytes() for file in toy.workspace.rglob("*") if file.is_file()]
    everything = b"".join(written) + "".join(r.stdout + r.stderr for r in results).encode()
    assert KEY.encode() not in everything and BASIC.encode() not in everything


def test_the_same_bytes_go_once_even_without_the_ledger_until_forced(toy, kaggle):
    first = submit(toy, message="première")
    assert first.outcome == "sent" and kaggle.submissions[0]["description"].endswith(": première")
    ledger_file(toy.place).unlink()
    copy = shutil.copy(toy.latest.submission, toy.workspace / "copy.csv")
    again = submit(toy, copy)
    assert (again.outcome, again.ref, again.run) == ("duplicate", first.ref, toy.latest.run)
    assert submit(toy, force=True).outcome == "sent" and len(kaggle.submissions) == 2
    assert [entry.run for entry in read_ledger(toy.place)] == [toy.latest.run] * 2


def test_two_commands_at_once_send_once(toy, kaggle):
    with ThreadPoolExecutor() as pool:
        uploads = list(pool.map(submit, [toy, toy]))
    assert [upload.outcome for upload in uploads].count("sent") == len(kaggle.submissions) == 1


def test_a_dry_run_sends_and_records_nothing(toy, kaggle):
    upload = submit(toy, dry_run=True)
    assert (upload.outcome, upload.status, upload.submissions_left) == ("dry run", None, 5)
    assert "StartSubmissionUpload" not in kaggle.calls and not ledger_file(toy.place).exists()


def test_without_waiting_the_score_comes_with_every_page_of_the_list(toy, kaggle):
    assert submit(toy, wait=False).status == "pending" and "GetSubmission" not in kaggle.calls
    for number in range(45):
        scores = {"publicScore": "0.5", "privateScore": "0.25"} if number else {}
        kaggle.add(f"from the website {number}", status="COMPLETE", **scores)
    history = harness.submissions("toy", workspace=toy.workspace)
    ours, unscored, *others = history.submissions
    assert history.submissions == read_ledger(toy.place)
    assert ours.cv_score == toy.latest.cv_score and ours.public_score > 0.9
    assert unscored.public_score is None
    assert [(entry.run, entry.private_score) for entry in others] == [(None, 0.25)] * 44


def test_waiting_outlasts_passing_trouble(toy, kaggle):
    kaggle.script("GetSubmission", error(404), Reply(body={"ref": 1000}), error(503), error(429))
    assert submit(toy).public_score > 0.9


def test_a_score_that_cannot_be_read_is_not_a_failed_upload(toy, kaggle):
    kaggle.script("GetSubmission", *[error(500)] * 3)
    with pytest.raises(HarnessError, match=r"(?s)was uploaded.*harness submissions toy"):
        submit(toy)
    assert [entry.status for entry in read_ledger(toy.place)] == ["pending"]


def test_waiting_for_a_score_ends(toy, kaggle, monkeypatch):
    monkeypatch.setattr(sending, "SCORING_TIMEOUTS", 0.005)
    kaggle.scoring = False
    assert "Not scored yet" in submit(toy).grid().footer[0]


@pytest.mark.parametrize("reply", [HANG_UP, error(502), Reply(body={}), SILENCE], ids=range(4))
def test_a_lost_reply_is_found_by_its_tag(toy, kaggle, request, reply):
    if reply is SILENCE:
        request.getfixturevalue("impatient")
    kaggle.script("CreateSubmission", reply, act=True)
    kaggle.script("ListSubmissions", None, Reply(body={}), error(500))  # the list lags behind
    assert submit(toy).public_score > 0.9
    assert kaggle.calls.count("CreateSubmission") == len(read_ledger(toy.place)) == 1


def test_an_upload_that_never_arrived_is_sent_by_the_next_command(toy, kaggle, impatient):
    kaggle.script("CreateSubmission", HANG_UP)
    with pytest.raises(HarnessError, match=r"not confirmed.*Submitting again is safe"):
        submit(toy)
    assert [entry.status for entry in read_ledger(toy.place)] == ["unconfirmed"]
    assert submit(toy).outcome == "sent"
    assert [entry.status for entry in read_ledger(toy.place)] == ["complete"]


def test_a_killed_command_is_carried_on_even_with_force_and_no_quota_left(toy, kaggle):
    kaggle.daily_limit = 1
    kaggle.script("CreateSubmission", SILENCE, act=True)
    with subprocess.Popen([sys.executable, "-m", "harness", "submit", "toy"], cwd=toy.workspace) as command:
        stalled = kaggle.stalled.wait(60)
        clients = psutil.Process(command.pid).children()
        command.kill()
    assert stalled and clients
    kaggle.script("ListSubmissions", Reply(body={}))  # the list lags behind
    upload = submit(toy, force=True)
    assert upload.outcome == "resumed" and upload.public_score > 0.9
    assert kaggle.calls.count("CreateSubmission") == 1
    assert all(not client.is_running() or client.status() == psutil.STATUS_ZOMBIE for client in clients)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"userHasEntered": False}, r"accepted the rules.*competitions/toy-cup/rules"),
        ({"submissionsDisabled": True}, "closed: its submissions are disabled"),
        ({"isKernelsSubmissionsOnly": True}, "takes notebooks, not files"),
    ],
)
def test_a_competition_that_takes_no_file_is_refused_first(toy, kaggle, state, message):
    kaggle.competition |= state
    with pytest.raises(InputError, match=message):
        submit(toy)
    assert not kaggle.blobs


def test_after_the_deadline_only_late_sends(toy, kaggle):
    kaggle.competition["deadline"] = "2020-03-01T23:59:00Z"
    with pytest.raises(InputError, match=r"deadline was 2020-03-01 23:59 UTC.*harness submit toy --late"):
        submit(toy)
    assert not kaggle.blobs
    assert submit(toy, late=True).private_score > 0.9


def test_a_spent_quota_is_refused_first_and_the_run_is_kept(toy, kaggle):
    kaggle.daily_limit = 1
    kaggle.add("earlier", status="COMPLETE")
    with pytest.raises(
        HarnessError, match=rf"(?s)quota for toy-cup is spent.*00:00 UTC.*Run {toy.latest.run}"
    ):
        toy.run(submit=True)
    assert not kaggle.blobs


def test_a_user_without_a_team_has_an_unknown_quota(toy, kaggle):
    kaggle.script("GetSubmissionLimits", Reply(body={}))
    upload = submit(toy)
    assert (upload.outcome, upload.submissions_left) == ("sent", None)


@pytest.mark.parametrize(
    ("method", "reply", "message"),
    [
        ("ListSubmissions", error(500, http_status=200), "server error"),
        ("GetSubmissionLimits", Reply(body={"limitedByTotal": True}), "total submission limit"),
        ("PutBlob", Reply(500), "storage failed. No quota was spent"),
        ("CreateSubmission", error(400, "Submission not allowed: daily Submission allowance"), "is spent"),
        ("CreateSubmission", error(400, "Submission not allowed: only from Notebooks"), "takes notebooks"),
        ("CreateSubmission", error(429), "rate limiting"),
    ],
)
def test_a_refusal_on_the_way_leaves_no_trace(toy, kaggle, method, reply, message):
    kaggle.script(method, reply)
    with pytest.raises(HarnessError, match=message):
        submit(toy)
    assert kaggle.submissions == read_ledger(toy.place) == []


def test_a_file_that_kaggle_rejects_is_recorded_with_the_reason(toy, kaggle):
    kaggle.answers = kaggle.answers.assign(id=kaggle.answers.id + 1)
    with pytest.raises(InputError, match=r"Kaggle rejected .*Evaluation Exception"):
        submit(toy)
    [entry] = read_ledger(toy.place)
    assert entry.status == "error" and "Evaluation Exception" in entry.error


def test_a_file_that_no_run_wrote_has_no_cv_score(toy, kaggle):
    upload = submit(toy, own_file(toy))
    assert (upload.run, upload.cv_score) == (None, None) and upload.public_score < 0.1


@pytest.mark.parametrize("with_runs", [True, False])
@pytest.mark.parametrize(
    ("change", "separator", "message"),
    [
        (lambda table: table[1:], ",", "lacks ids"),
        (lambda table: table.rename(columns={"y": "p"}), ",", "has the columns"),
        (lambda table: table.assign(y="high"), ",", "'y' is 'high' at id 240"),
        (lambda table: table, ";", "Write it with commas"),
    ],
)
def test_a_file_unlike_the_sample_is_refused_offline(toy, kaggle, with_runs, change, separator, message):
    file = own_file(toy, change, sep=separator)
    if not with_runs:
        shutil.rmtree(toy.workspace / ".harness")
    with pytest.raises(InputError, match=message):
        submit(toy, file)
    assert not kaggle.calls


def test_an_edited_or_missing_submission_is_not_passed_off_as_the_runs(toy, kaggle):
    own_file(toy).replace(toy.latest.submission)
    with pytest.raises(InputError, match="has changed since run"):
        submit(toy)
    Path(toy.latest.submission).unlink()
    with pytest.raises(InputError, match="is gone"):
        submit(toy)
    with pytest.raises(InputError, match="does not exist"):
        submit(toy, toy.latest.submission)


def test_a_run_on_the_users_own_copy_uploads(toy, kaggle):
    run = toy.run(data=toy.data.rename(toy.workspace / "copy"), submit=True)
    assert run.data == "custom" and run.upload.run == run.run
    assert f"public score {run.upload.public_score:.5f}" in "\n".join(run.grid().footer)


def test_practice_is_refused_however_it_is_named_though_its_ids_fit(toy, kaggle):
    practice = shutil.copytree(toy.data, toy.folder / "practice")
    pd.read_csv(practice / "train.csv")[40:].to_csv(practice / "train.csv", index=False)
    run = toy.run(data=practice)
    assert run.data == "practice" and run.keys["template"] == toy.latest.keys["template"]
    copy = shutil.copy(run.submission, toy.workspace / "final.csv")
    Path(run.submission).write_text(Path(run.submission).read_text() + "\n")
    for file in (None, copy, run.submission):
        with pytest.raises(InputError, match="practice submission cannot be uploaded"):
            submit(toy, file)
    assert not kaggle.calls


def test_a_run_that_could_not_be_uploaded_is_refused_before_training(tmp_path, kaggle):
    with pytest.raises(InputError, match="practice submission cannot be uploaded"):
        harness.run("titanic", submit=True, workspace=tmp_path)
    toy = Toy(tmp_path).create(test_rows=0, kaggle=SLUG)
    with pytest.raises(InputError, match="without a test file"):
        toy.run(submit=True)
    with pytest.raises(InputError, match="not linked to Kaggle"):
        toy.create().run(submit=True)
    assert not (tmp_path / "submissions").exists() and not kaggle.calls
