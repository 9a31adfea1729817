"""Getting one file to Kaggle at most once, and waiting for its score.

Kaggle's API cannot tell a repeated request from a new one. So the ledger records an upload before the
call that spends quota, and after any doubt Kaggle's list is searched for its tag before more is sent.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from harness.base.errors import HarnessError, InputError
from harness.base.files import file_digest
from harness.kaggle.adapter import Kaggle
from harness.kaggle.checking import Candidate
from harness.kaggle.failures import NotFound, RateLimited, Unanswered
from harness.project.ledger import Entry, Ledger, now

POLL_SECONDS = 5.0  # as the client's own command line does
SCORING_TIMEOUTS = 10  # how long to wait for a score, in time-outs
FAILED_POLLS = 3


def earlier_upload(kaggle: Kaggle, ledger: Ledger, sha256: str) -> Entry | None:
    """The latest upload of these bytes that Kaggle has confirmed, after bringing `ledger` up to date.

    An unconfirmed one gets a time-out to appear in Kaggle's list. After that it never arrived.
    """
    ledger.merge(kaggle.submissions())
    for doubtful in [entry for entry in ledger.entries if entry.holds(kaggle.slug, sha256) and not entry.ref]:
        age = (datetime.now(UTC) - datetime.fromisoformat(doubtful.date)).total_seconds()
        for _ in _pauses(kaggle.timeout - max(age, 0)):
            ledger.merge(kaggle.submissions())
            if doubtful not in ledger.entries:
                break
        ledger.entries = [entry for entry in ledger.entries if entry != doubtful]
    same = [entry for entry in ledger.entries if entry.holds(kaggle.slug, sha256)]
    return same[-1] if same else None


def send(kaggle: Kaggle, ledger: Ledger, candidate: Candidate, draft: Entry) -> Entry:
    """Upload the file, and return its entry once Kaggle has confirmed it."""
    blob = kaggle.upload(candidate.path)
    if file_digest(candidate.path) != candidate.sha256:
        raise InputError(f"{candidate.path} changed after it was checked. No quota was spent: try again.")
    draft = replace(draft, date=now())
    ledger.entries.append(draft)
    ledger.save()
    try:
        ref = kaggle.create_submission(blob, draft.description)
        ledger.merge([replace(draft, ref=ref, status="pending")])
    except Unanswered as error:
        _look_for(kaggle, ledger, draft, error)
    except HarnessError:
        ledger.entries.remove(draft)  # a refusal leaves no doubt
        raise
    finally:
        ledger.save()
    return next(entry for entry in ledger.entries if entry.tag == draft.tag)


def _look_for(kaggle: Kaggle, ledger: Ledger, draft: Entry, cause: Unanswered) -> None:
    for _ in _pauses(kaggle.timeout):
        with suppress(HarnessError):
            ledger.merge(kaggle.submissions())
        if draft not in ledger.entries:
            return
    raise HarnessError(
        f"{cause} Kaggle has not confirmed the submission. Submitting again is safe: "
        "it looks for this upload before it sends anything."
    )


def _pauses(seconds: float) -> Iterator[None]:
    """Yield after each pause between polls, until `seconds` have passed."""
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(POLL_SECONDS, left))
        yield


def scored(kaggle: Kaggle, entry: Entry) -> Entry:
    """`entry` once Kaggle has scored or rejected it; still pending if that takes too long."""
    deadline = time.monotonic() + SCORING_TIMEOUTS * kaggle.timeout
    failures = 0
    while entry.ref and entry.status == "pending" and time.monotonic() < deadline:
        pause = POLL_SECONDS
        try:
            entry = entry.updated(kaggle.submission(entry.ref))
            failures = 0
        except NotFound:
            pass  # a new submission is not readable at once
        except (Unanswered, RateLimited) as error:
            failures += 1
            pause = max(pause, error.seconds if isinstance(error, RateLimited) else 0)
            if failures == FAILED_POLLS or time.monotonic() + pause > deadline:
                raise
        if entry.status == "pending":
            time.sleep(pause)
    return entry
