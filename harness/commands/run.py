"""`harness.run`. A run whose inputs are unchanged is answered here, without loading a plugin or pandas."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.environment import distributions, harness_digest, holding_file
from harness.base.files import digest, file_digest, is_whole, read_stored_json, write_json
from harness.experiment.request import Request
from harness.project.destinations import Destination
from harness.project.options import Options
from harness.project.records import Run
from harness.project.store import Store
from harness.project.workspace import workspace_plugins


def run(
    name: str,
    *,
    data: Path | str | None = None,
    recipe: str | None = None,
    models: Sequence[str] | None = None,
    add: Sequence[Any] = (),
    preset: str = "default",
    budget: float | None = None,
    seed: int | None = None,
    refit: bool | None = None,
    engine: str | None = None,
    master: str | None = None,
    spark: Any = None,
    fresh: bool = False,
    out: Path | str | None = None,
    submit: bool = False,
    quiet: bool = False,
    workspace: Path | str | None = None,
) -> Run:
    """Cross-validate, ensemble and write the submission of the competition `name`.

    Args:
        data: A folder or one labelled file, in place of the competition's own data.
        recipe: A `[recipes.NAME]` table of `competition.toml`.
        models: The only models to train.
        add: Features, models and metrics to announce, as a plugin would.
        preset: "default", or "quick" for the fastest useful run.
        budget: Seconds to spend, from reading to writing.
        seed: For the folds and the models.
        refit: Whether test predictions come from a fit on all rows, not from the fold models.
        engine: "local" or "spark".
        master: The Spark master's URL.
        spark: A SparkSession to use.
        fresh: Recompute everything, stored or not.
        out: Where to put a copy of the submission.
        submit: Upload the submission to Kaggle; the result then has its score under `upload`.
        quiet: Show no progress.
        workspace: The folder that holds `competitions/`; by default found from the current one.
    """
    options = Options(
        data=data,
        recipe=recipe,
        models=models,
        preset=preset,
        budget=budget,
        seed=seed,
        refit=refit,
        engine=engine,
        master=master,
        spark=spark,
        add=add,
        fresh=fresh,
        quiet=quiet,
        workspace=workspace,
    )
    return answer(Request.of(name, options), out, time.monotonic(), submit)


def answer(request: Request, out: Path | str | None, started: float, submit: bool = False) -> Run:
    """`started` is when the budget began, on the monotonic clock."""
    if submit:
        from harness.commands.submit import run_and_submit

        return run_and_submit(request, lambda: answer(request, out, started))
    destination = destination_of(request, out)
    options = request.options
    pointer = request.store.answered / _inputs_digest(request)
    repeatable = not options.add and options.budget is None
    result = _stored(request, pointer) if repeatable and not options.fresh else None
    if result is None:
        from harness.pipeline.train import execute

        began = time.time_ns()
        result, files = execute(request, started)
        present = set(filter(None, map(holding_file, files)))
        edited_meanwhile = any(file.stat().st_ctime_ns > began for file in present)
        if repeatable and not edited_meanwhile and not any(model.error for model in result.models):
            digests = {str(file): file_digest(file, request.store.digests) for file in present}
            absent = [str(file) for file in files if not file.exists()]
            write_json(pointer, {"run": result.run, "files": digests, "absent": absent})
    return copied_to(destination, result)


def destination_of(request: Request, out: Path | str | None) -> Destination | None:
    if out is None:
        return None
    return Destination.checked(request.store, out, [request.options.data, *request.files.by_role.values()])


def copied_to(destination: Destination | None, result: Run) -> Run:
    """`result`, with the copy as its submission unless that went to a pipe or a device."""
    if destination is None:
        return result
    destination.write(Path(result.submission).read_bytes())
    if not destination.path.is_file():
        return result
    return replace(result, submission=str(destination.path.resolve()))


def _inputs_digest(request: Request) -> str:
    folder = request.folder
    around = request.surroundings
    return digest(
        [request.config.model_dump(), request.options.preset, request.options.recipe, request.source],
        [request.file_digests, request.other_digests, around.side_files, around.code],
        [
            *workspace_plugins(folder.workspace),
            folder.plugin_file,
            *sorted(request.store.tuned.glob("*.json")),
        ],
        [harness_digest(), distributions()],
    )


def _stored(request: Request, pointer: Path) -> Run | None:
    """The earlier run on these inputs, if what its plugins read and what it wrote are as it left them."""
    store = request.store
    entry = read_stored_json(pointer)
    earlier = entry and store.read_run(entry["run"])
    if not entry or not earlier or not _is_whole(store, earlier) or any(map(os.path.exists, entry["absent"])):
        return None
    for name, expected in (entry["files"] | {earlier.submission: earlier.submission_sha256}).items():
        if not Path(name).is_file() or file_digest(Path(name), store.digests) != expected:
            return None
    store.mark_latest(earlier.run)
    return replace(earlier, models=[replace(model, status="cached") for model in earlier.models])


def _is_whole(store: Store, run: Run) -> bool:
    """If not, running again rebuilds what is damaged."""
    trials = [run.keys["ensemble"], *(model.trial for model in run.models if model.trial)]
    folders = [store.plans / run.keys["plan"], store.datasets / run.keys["dataset"]]
    folders += [store.trials / key for key in trials]
    if not all(folder.is_dir() for folder in folders):
        return False
    files = [
        file for folder in folders for file in folder.glob("[!.]*") if file.suffix in (".json", ".parquet")
    ]
    return all(map(is_whole, [*files, store.templates / f"{run.keys['template']}.parquet"]))
