"""The Models section: how each scored, how alike they err, and what they rely on."""

from functools import partial

import numpy as np

from harness.base.display import number
from harness.commands.report.blocks import Bar, Block, Cell, Rows, Section, Sheet, in_prose, percent
from harness.commands.report.insides import Insides
from harness.commands.report.permutation import permutation_importance
from harness.commands.report.portrait import Portrait
from harness.commands.report.stored import StoredRun, rows_in_words
from harness.project.records import ModelResult

MAX_MODELS = 10  # that are compared and opened
ALIKE = 0.98


def models_section(portrait: Portrait) -> Section:
    stored = portrait.stored
    section = Section("Models")
    section.add("the scores", lambda: [_scores(stored)])
    for status, error in dict.fromkeys((m.status, m.error) for m in stored.run.models if m.error):
        names = [model.name for model in stored.run.models if model.error == error]
        section.remarks.append(f"{in_prose(names, MAX_MODELS)} {status}: {error}")
    if len(stored.ranked_models) > MAX_MODELS:
        section.remarks.append(f"Only the {MAX_MODELS} models with the most weight are compared and opened.")
    if len(stored.ranked_models) == 1:
        section.advice.append("The run has one model. A second of another kind would give it a blend to try.")
    insides = Insides(stored, stored.ranked_models[:MAX_MODELS], section)
    section.add("the errors' correlation", partial(_correlation, stored, section), beside=True)
    section.rows.append([])
    section.add(
        "permutation importance", partial(permutation_importance, portrait, insides, section), beside=True
    )
    section.add("the models' own importances", insides.importances, beside=True)
    section.add("the models' coefficients", insides.coefficients, beside=True)
    section.add("the models' trees", insides.trees)
    return section


def _scores(stored: StoredRun) -> Sheet:
    run = stored.run
    unscored = [model for model in run.models if model not in stored.ranked_models]
    rows: list[list[Cell | str]] = [_score_row(model) for model in (*stored.ranked_models, *unscored)]
    for name, score in run.candidates.items():
        kept = name == run.ensemble
        texts = [f"ensemble: {name}", "kept" * kept, number(score), number(run.cv_spread if kept else None)]
        rows.append([*(Cell(text, strong=kept) for text in texts), "", ""])
    rows += [[name, "", number(score), "", "", ""] for name, score in run.baselines.items()]
    return Sheet(
        "Scores",
        "Each is scored on rows that it was not fitted on. The spread is the folds' standard deviation.",
        header=["Model", "Status", run.metric, "Spread", "Seconds", "Weight"],
        rows=rows,
        layout="llnnnb",
    )


def _score_row(model: ModelResult) -> list[Cell | str]:
    weight = Cell(percent(model.weight), bars=[Bar(0, model.weight)])
    scores = number(model.cv_score), number(model.spread)
    return [model.name, model.status, *scores, f"{model.seconds:.1f}", weight]


def _correlation(stored: StoredRun, section: Section) -> list[Block]:
    models = [model for model in stored.ranked_models if not model.stacker][:MAX_MODELS]
    if len(models) < 2:
        return []
    y = stored.y[stored.scored]
    errors = np.array([stored.loss.errors(stored.trial(model.trial).mean_oof, y) for model in models])
    with np.errstate(all="ignore"):  # a perfect model's errors do not vary
        matrix = np.nan_to_num(np.corrcoef(errors))
    if matrix.min() >= ALIKE:
        section.advice.append(
            f"The models make the same errors (correlation {matrix.min():.2f} or more), so blending them "
            "gains little. A new feature, or a model of another kind, is the better bet."
        )
    floor = min(matrix.min(), 0.9) - 0.05
    rows: Rows = [
        [f"{at}. {model.name}", *(Cell(f"{r:.2f}", shade=(r - floor) / (1 - floor)) for r in row)]
        for at, (model, row) in enumerate(zip(models, matrix, strict=True), 1)
    ]
    where = rows_in_words(len(y), len(stored.validated), "validated rows")
    return [
        Sheet(
            "How their errors correlate",
            f"On {where}. The lower, the more two models gain from being blended.",
            header=["Model", *map(str, range(1, len(models) + 1))],
            rows=rows,
            layout="l" + "c" * len(models),
        )
    ]
