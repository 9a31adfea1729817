"""`harness.report`."""

from dataclasses import dataclass
from pathlib import Path

from harness.base.display import say
from harness.base.errors import InputError
from harness.base.importing import Importer
from harness.commands.report.blocks import Section, render
from harness.commands.report.data import data_section
from harness.commands.report.errors import errors_section
from harness.commands.report.forecast import forecast_section
from harness.commands.report.history import history_section, leaderboard_scores
from harness.commands.report.models import models_section
from harness.commands.report.portrait import Portrait
from harness.commands.report.stored import StoredRun
from harness.commands.report.verdict import Verdict, verdict_of
from harness.project.destinations import Destination
from harness.project.records import Run
from harness.project.store import Store, predictor_key
from harness.project.workspace import find_competition
from harness.training.jobs import UnusablePickleError, load_pickle


@dataclass(frozen=True, repr=False)
class Report:
    """A run's report. It shows in a notebook, and so does each of its parts."""

    path: Path
    verdict: Verdict
    data: Section
    models: Section
    errors: Section
    history: Section
    forecast: Section | None = None

    @property
    def sections(self) -> list[Section]:
        forecast = [] if self.forecast is None else [self.forecast]
        return [*forecast, self.data, self.models, self.errors, self.history]

    def __repr__(self) -> str:
        return f"<Report {self.path}>"

    def _repr_html_(self) -> str:
        return render("parts.html", verdict=self.verdict, sections=self.sections)


def report(
    name: str,
    run: str | None = None,
    *,
    out: Path | str | None = None,
    workspace: Path | str | None = None,
) -> Report:
    """Write one self-contained HTML page on the latest run of the competition `name`, or on `run`.

    Args:
        run: A run's id, or the start of one.
        out: The page's file; by default `submissions/NAME/RUN.html`.
        workspace: The folder that holds `competitions/`; by default found from the current one.
    """
    store = Store(find_competition(name, workspace))
    stored = StoredRun(store, store.load_run(run))
    destination = _destination(store, out or store.folder.submissions / f"{stored.run.run}.html")
    _refit_if_unloadable(store, stored.run)
    portrait = Portrait(stored)
    scores = leaderboard_scores(stored)
    with Importer(store.folder.code_directories).active():
        data = data_section(portrait)
        models = models_section(portrait)
        errors = errors_section(portrait)
        forecast = forecast_section(stored)
    verdict = verdict_of(stored, scores, [*data.advice, *errors.advice, *models.advice])
    result = Report(
        path=destination.path.absolute(),
        verdict=verdict,
        data=data,
        models=models,
        errors=errors,
        history=history_section(stored, scores),
        forecast=forecast,
    )
    destination.write(render("page.html", verdict=verdict, sections=result.sections).encode())
    return result


def _refit_if_unloadable(store: Store, run: Run) -> None:
    """Models that were cleaned away are left out of the page. Those that no longer load come back."""
    if not (store.models / predictor_key(run.run)).exists():
        return
    try:
        with Importer(store.folder.code_directories).active():
            load_pickle(store, predictor_key(run.run))
    except UnusablePickleError:
        from harness.pipeline.refitting import refit  # it imports Optuna

        try:
            refit(store, run, options={})
        except InputError as error:
            say(f"Warning: {error}")


def _destination(store: Store, out: Path | str) -> Destination:
    destination = Destination.checked(store, out)
    path = destination.path
    if path.is_file() and path.stat().st_size and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Writing to {out} would replace a file that is not a page. Choose an .html file.")
    return destination
