"""`harness.submit`, and `harness.run` with `submit=True`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from harness.base.display import Displayable, Grid, number, say
from harness.base.errors import HarnessError, InputError
from harness.experiment.request import Request
from harness.kaggle import failures
from harness.kaggle.adapter import Kaggle, Standing, slug_of
from harness.kaggle.checking import Candidate, checked, refuse_unless_real
from harness.kaggle.sending import earlier_upload, scored, send
from harness.project.ledger import Entry, locked, now
from harness.project.records import Run
from harness.project.workspace import Folder, find_competition

Outcome = Literal["sent", "resumed", "duplicate", "dry run"]
HEADLINES: dict[Outcome, str] = {
    "sent": "Uploaded {file} to {slug}.",
    "resumed": "An interrupted upload of {file} had reached {slug}, so it was not sent again.",
    "duplicate": "{file} was already uploaded to {slug}, so it was not sent again. Pass --force to send it.",
    "dry run": "Dry run: {file} passes every check and would be uploaded to {slug}. Nothing was sent.",
}


@dataclass(frozen=True)
class Upload(Displayable):
    competition: str
    slug: str
    file: str
    outcome: Outcome
    status: str | None  # "pending" or "complete"; None if Kaggle does not have the file
    ref: int | None
    description: str
    run: str | None
    cv_score: float | None
    public_score: float | None
    private_score: float | None
    rank: int | None  # the team's, which its best submission decides
    teams: int | None
    submissions_left: int | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        scores = {"CV score": self.cv_score, "public score": self.public_score}
        cells = {"run": self.run or "", "status": self.status or "not sent"}
        cells |= {name: number(score) for name, score in scores.items()}
        if self.private_score is not None:
            cells["private score"] = number(self.private_score)
        return Grid(self.headline, list(cells), [list(cells.values())], self.remarks)

    @property
    def headline(self) -> str:
        return HEADLINES[self.outcome].format(file=Path(self.file).name, slug=self.slug)

    @property
    def remarks(self) -> list[str]:
        lines = []
        if self.status == "pending":
            lines.append(f"Not scored yet. See the score later with: harness submissions {self.competition}")
        elif self.status == "complete" and self.public_score is None:
            lines.append("Kaggle accepted it, but publishes no score for it.")
        if self.rank:
            lines.append(f"Leaderboard position: {self.rank}" + (f" of {self.teams}" if self.teams else ""))
        if self.submissions_left is not None:
            lines.append(f"Submissions left today: {self.submissions_left}")
        return lines


@dataclass(frozen=True, kw_only=True)
class SubmittedRun(Run):
    upload: Upload

    def _footer(self) -> list[str]:
        public = self.upload.public_score
        scores = (
            [] if public is None else [f"CV score {number(self.cv_score)}, public score {number(public)}"]
        )
        return [*super()._footer(), self.upload.headline, *scores, *self.upload.remarks]


@dataclass(frozen=True)
class _Choices:
    """The arguments of `harness.submit`, which documents them."""

    message: str = ""
    wait: bool = True
    force: bool = False
    late: bool = False
    dry_run: bool = False
    quiet: bool = False


def submit(
    name: str,
    file: Path | str | None = None,
    *,
    message: str = "",
    wait: bool = True,
    force: bool = False,
    late: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
    workspace: Path | str | None = None,
) -> Upload:
    """Check a submission, upload it to Kaggle and wait for its score.

    Args:
        file: By default, the latest run's submission.
        message: Follows the run's id and CV score in the description.
        wait: Whether to wait for the score.
        force: Send bytes that were uploaded before.
        late: Send it although the deadline has passed.
        dry_run: Make every check, and send nothing.
        quiet: Show no progress.
        workspace: The folder that holds `competitions/`; by default found from the current one.
    """
    folder = find_competition(name, workspace)
    with Kaggle(slug_of(folder)) as kaggle:
        choices = _Choices(message, wait, force, late, dry_run, quiet)
        return _Submission(kaggle, folder, checked(folder, file), choices).carry_out()


def run_and_submit(request: Request, train: Callable[[], Run]) -> SubmittedRun:
    """Upload what `train` writes. A run that could never be uploaded is refused before it starts."""
    folder = request.folder
    choices = _Choices(quiet=request.options.quiet)
    with Kaggle(slug_of(folder)) as kaggle:
        refuse_unless_real(folder.name, request.source == "practice", request.files.test is not None)
        run = train()
        try:
            upload = _Submission(kaggle, folder, checked(folder, None, run), choices).carry_out()
        except HarnessError as error:
            error.args = (f"{error}\nRun {run.run} (CV score {number(run.cv_score)}) is in {run.submission}",)
            raise
    return SubmittedRun(**vars(run), upload=upload)


@dataclass
class _Submission:
    kaggle: Kaggle
    folder: Folder
    candidate: Candidate
    choices: _Choices
    left: int | None = None

    def carry_out(self) -> Upload:
        standing = self.kaggle.standing()
        if not standing.entered:
            raise failures.rules_not_accepted(self.kaggle.slug)
        outcome, entry = self._deliver(standing)
        if not self.choices.dry_run:
            entry = self._record(self._wait(entry))
        if entry.status == "error":
            repeated = " It was not sent again; --force would." if outcome == "duplicate" else ""
            raise InputError(
                f"Kaggle rejected {self.candidate.path}: {entry.error or 'it gave no reason'}\n"
                f"Compare the file with {failures.page(entry.slug, 'overview/evaluation')} and correct it."
                + repeated
            )
        return self._result(outcome, entry)

    def _deliver(self, standing: Standing) -> tuple[Outcome, Entry]:
        kaggle = self.kaggle
        candidate = self.candidate
        choices = self.choices
        with locked(self.folder) as ledger:
            earlier = earlier_upload(kaggle, ledger, candidate.sha256)
            if not choices.dry_run:
                ledger.save()
            # Repeating an interrupted command must finish it, even if it had --force.
            if earlier and (earlier.unreported or not choices.force):
                return "resumed" if earlier.unreported else "duplicate", earlier
            self._check_open(standing)
            draft = Entry.draft(kaggle.slug, candidate.path, candidate.sha256, candidate.run, choices.message)
            if choices.dry_run:
                return "dry run", draft
            self._say(f"Uploading {candidate.path}")
            entry = send(kaggle, ledger, candidate, draft)
        self.left = self.left and self.left - 1
        return "sent", entry

    def _check_open(self, standing: Standing) -> None:
        slug = self.kaggle.slug
        if standing.disabled:
            raise failures.closed(slug)
        if standing.code_only:
            raise failures.code_only(slug)
        if standing.deadline and standing.deadline < now() and not self.choices.late:
            raise InputError(
                f"{slug} is closed: its deadline was {standing.deadline[:16].replace('T', ' ')} UTC. "
                f"To send a late submission, use: harness submit {self.folder.name} --late"
            )
        quota = self.kaggle.quota()
        if quota.left is not None and quota.left <= 0:
            raise failures.quota_spent(slug, quota.lifetime)
        self.left = quota.left

    def _wait(self, entry: Entry) -> Entry:
        if not self.choices.wait or entry.status != "pending":
            return entry
        self._say("Waiting for the score")
        try:
            return scored(self.kaggle, entry)
        except HarnessError as error:
            raise HarnessError(
                f"The file was uploaded, but its score could not be read. {error}\n"
                f"See the score later with: harness submissions {self.folder.name}"
            ) from None

    def _record(self, entry: Entry) -> Entry:
        entry = replace(entry, unreported=False)
        with locked(self.folder) as ledger:
            ledger.entries = [
                each for each in ledger.entries if (each.slug, each.ref) != (entry.slug, entry.ref)
            ]
            ledger.merge([entry])
            ledger.save()
        return entry

    def _result(self, outcome: Outcome, entry: Entry) -> Upload:
        standing = None
        run = self.candidate.run
        if entry.status == "complete":
            with suppress(HarnessError):  # the position is not worth failing a finished upload for
                standing = self.kaggle.standing()
        return Upload(
            competition=self.folder.name,
            slug=entry.slug,
            file=str(self.candidate.path),
            outcome=outcome,
            status=entry.status if entry.ref else None,
            ref=entry.ref,
            description=entry.description,
            run=run.run if run else entry.run,
            cv_score=run.cv_score if run else entry.cv_score,
            public_score=entry.public_score,
            private_score=entry.private_score,
            rank=standing.rank if standing else None,
            teams=standing.teams if standing else None,
            submissions_left=self.left,
        )

    def _say(self, text: str) -> None:
        if not self.choices.quiet:
            say(text)
