"""`harness.run`. A run whose inputs are unchanged is answered here, without loading a plugin or pandas."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.environment import distributions, harness_digest
from harness.base.errors import InputError
from harness.base.files import digest, file_digest, read_json, write_bytes, write_json
from harness.experiment.request import Request
from harness.project.options import Options
from harness.project.records import Run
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
        data, recipe, models, preset, budget, seed, refit, engine, master, spark, add, fresh, quiet, workspace
    )
    return answer(Request.of(name, options), out, time.monotonic(), submit)


def check_destination(request: Request, out: Path | str | None) -> None:
    if out is not None and Path(out).resolve() in {path.resolve() for path in request.files.by_role.values()}:
        raise InputError(f"Writing to {out} would replace one of the data files. Choose another file.")
    if out is not None and Path(out).is_dir():
        raise InputError(f"{out} is a folder. Name the file to write.")


def answer(request: Request, out: Path | str | None, started: float, submit: bool = False) -> Run:
    """`started` is when the budget began, on the monotonic clock."""
    if submit:
        from harness.commands.submit import run_and_submit

        return run_and_submit(request, lambda: answer(request, out, started))
    check_destination(request, out)
    options = request.options
    pointer = request.store.answered / _inputs_digest(request)
    repeatable = not options.add and options.budget is None
    result = _stored(request, pointer) if repeatable and not options.fresh else None
    if result is None:
        from harness.pipeline.train import execute

        began = time.time_ns()
        result, files = execute(request, started)
        present = [file for file in files if file.is_file()]
        edited_meanwhile = any(file.stat().st_ctime_ns > began for file in present)
        if repeatable and not edited_meanwhile and not any(model.error for model in result.models):
            digests = {str(file): file_digest(file, request.store.digests) for file in present}
            write_json(pointer, {"run": result.run, "files": digests})
    return copied_to(out, result)


def copied_to(out: Path | str | None, result: Run) -> Run:
    if out is None:
        return result
    write_bytes(Path(out), Path(result.submission).read_bytes())
    return replace(result, submission=str(Path(out).resolve()))


def _inputs_digest(request: Request) -> str:
    folder, options = request.folder, request.options
    plugins = [*workspace_plugins(folder.workspace), folder.plugin_file]
    plugins += sorted(request.store.tuned.glob("*.json"))
    asked = request.config.model_dump(), options.preset, options.recipe, request.source
    return digest(asked, request.file_digests, request.side_files, plugins, harness_digest(), distributions())


def _stored(request: Request, pointer: Path) -> Run | None:
    """The earlier run on these inputs, if the plugins' files and its submission are as it left them."""
    store = request.store
    if not pointer.exists() or not (store.runs / f"{(entry := read_json(pointer))['run']}.json").exists():
        return None
    earlier = store.load_run(entry["run"])
    for name, expected in (entry["files"] | {earlier.submission: earlier.submission_sha256}).items():
        if not Path(name).is_file() or file_digest(Path(name), store.digests) != expected:
            return None
    store.mark_latest(earlier)
    return replace(earlier, models=[replace(model, status="cached") for model in earlier.models])
