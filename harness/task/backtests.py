"""The fold plan of a forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.task.folds import TRAIN, Plan, Split
from harness.task.panel import Panel


@dataclass(frozen=True, eq=False, kw_only=True)
class BacktestPlan(Plan):
    """Each split trains on the rows up to an origin, and is scored on the test's horizon after it."""

    panel: Panel

    @cached_property
    def second_level(self) -> list[Split]:
        """Each backtest, with the earlier ones to train on. The earliest has none."""
        rows = self.validated
        size = len(self.everything.roles)
        return [Split.of(size, rows[split.roles[rows] == TRAIN], split.valid) for split in self.splits]

    def __str__(self) -> str:
        latest = self.panel.backtests[-1]
        count = f"{len(self.splits)} backtest" + ("" if len(self.splits) == 1 else "s")
        return f"{count} of {self.panel.clock.spoken(latest.last - latest.first + 1)} in {self.panel.time}"


def backtested(plan: Plan, panel: Panel, steps: np.ndarray) -> Plan:
    """`plan` with the panel's backtests as its splits. `steps` are by row key."""
    usable = plan.everything.train
    splits = []
    for backtest in panel.backtests:
        train = usable[steps[usable] <= backtest.origin]
        valid = plan.pool[(steps[plan.pool] >= backtest.first) & (steps[plan.pool] <= backtest.last)]
        if len(train) and len(valid):  # a sample of the rows, as `check` takes, may leave one empty
            splits.append(Split.of(len(plan.everything.roles), train, valid))
    if not splits:
        return plan
    return BacktestPlan(
        scheme=plan.scheme,
        splits=splits,
        everything=plan.everything,
        test=plan.test,
        pool=plan.pool,
        extra=plan.extra,
        panel=panel,
    )
