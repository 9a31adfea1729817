"""What a run leaves behind. Imports nothing heavy: an unchanged re-run is answered from it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from harness.base.display import Displayable, Grid, number

CONSTANT = "constant"  # the model that stands in while a budget has finished no other
MODELS_SHOWN = 20  # with more, those without weight are only counted

Status = Literal["trained", "cached", "failed", "skipped"]
DataSource = Literal["practice", "kaggle", "custom"]


@dataclass(frozen=True)
class ModelResult:
    name: str
    status: Status
    cv_score: float | None = None
    spread: float | None = None  # standard deviation of the folds' scores
    seconds: float = 0.0  # summed over its fits
    weight: float = 0.0
    error: str | None = None
    trial: str | None = None
    stacker: bool = False
    blend_weight: float = 0.0  # its weight in the blend, even where another candidate was kept

    @property
    def shown_weight(self) -> str:
        return f"({self.blend_weight:.0%})" if self.blend_weight and not self.weight else f"{self.weight:.0%}"


@dataclass(frozen=True)
class Run(Displayable):
    run: str
    competition: str
    created: str  # ISO 8601, UTC
    data: DataSource
    engine: str
    metric: str
    greater_is_better: bool
    cv_score: float
    cv_spread: float | None
    constant_score: float
    practice_score: float | None
    holdout_score: float | None
    submission: str
    submission_sha256: str
    models: list[ModelResult]
    ensemble: str  # the candidate that was kept
    candidates: dict[str, float]  # each candidate's score on rows that it was not fitted on
    folds: str  # the fold plan, in words
    keys: dict[str, str]  # the stored dataset, plan and submission template
    options: dict[str, Any]
    config: dict[str, Any]
    features: dict[str, str]  # name -> fingerprint
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    naive_score: float | None = None  # in a forecast, that of the value a season ago

    @property
    def baselines(self) -> dict[str, float]:
        """The scores of the obvious guesses."""
        naive = {} if self.naive_score is None else {"seasonal naive": self.naive_score}
        return naive | {"constant": self.constant_score}

    @property
    def weights(self) -> dict[str, float]:
        """By trial, of the models that have any."""
        return {model.trial: model.weight for model in self.models if model.trial and model.weight}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        fields = fields | {"models": [ModelResult(**model) for model in fields["models"]]}
        return cls(**fields)

    def grid(self) -> Grid:
        rows = [
            [m.name, m.status, number(m.cv_score), number(m.spread), m.shown_weight, f"{m.seconds:.1f}"]
            for m in self.models
            if m.weight or m.blend_weight or m.error or len(self.models) <= MODELS_SHOWN
        ]
        hidden = len(self.models) - len(rows)
        if hidden:
            rows.append([f"{hidden} more", "", "", "", "0%", ""])
        for name, score in self.candidates.items():
            kept = name == self.ensemble
            spread = number(self.cv_spread if kept else None)
            rows.append([f"ensemble: {name}", "kept" if kept else "", number(score), spread, "", ""])
        rows += [[name, "", number(score), "", "", ""] for name, score in self.baselines.items()]
        direction = "higher" if self.greater_is_better else "lower"
        return Grid(
            title=f"{self.competition}, run {self.run}: {self.metric} ({direction} is better), {self.folds}",
            header=["model", "status", "CV score", "spread", "weight", "seconds"],
            rows=rows,
            footer=self._footer(),
        )

    def _footer(self) -> list[str]:
        lines = [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]
        if any(model.blend_weight and not model.weight for model in self.models):
            lines.insert(0, "A weight in brackets is the model's in the blend, which was not kept.")
        lines += [f"{model.name} {model.status}: {model.error}" for model in self.models if model.error]
        scores = {"CV": self.cv_score, "practice": self.practice_score, "holdout": self.holdout_score}
        lines.append(", ".join(f"{name} score {number(s)}" for name, s in scores.items() if s is not None))
        return [*lines, f"Submission: {self.submission}"]
