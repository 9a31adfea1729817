"""Which columns and in-fold features a model sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from harness.base.errors import InputError, suggest
from harness.base.files import digest
from harness.base.fingerprint import Salt, fingerprint
from harness.base.importing import blamed_on
from harness.features.table import Table
from harness.features.views import View, view_of
from harness.specs import Fitted, Model, names


@dataclass(frozen=True)
class Stage:
    feature: Fitted
    key: str
    inputs: list[str] | None  # None for all that the model would see at that point


@dataclass(frozen=True)
class Inputs:
    """What one model sees. `key` changes only when that does."""

    visible: list[str]  # the table's columns that reach the model, unless a stage replaces them
    needed: list[str]  # those, and the columns that only stages read
    stages: list[Stage]
    view: View
    key: str
    predictions: pd.DataFrame | None = None  # for a stacker: more columns, for all of the table's rows


@dataclass(frozen=True)
class Catalogue:
    """All that a run's models can be given."""

    table: Table
    hidden: Sequence[str]
    fitted: dict[str, Fitted]
    active: list[str]  # the fitted features that are on, in order
    keys: dict[str, str]  # their fingerprints, and those of the others
    salt: Salt
    history: Sequence[str] = ()  # the table's columns that `History` features made

    def inputs(
        self, model: Model, predictions: pd.DataFrame | None = None, predictions_key: str = ""
    ) -> Inputs:
        """What `model` sees. A stacker sees `predictions`, which `predictions_key` covers."""
        visible, wanted = self._selection(model)
        if model.stacker and not model.passthrough:
            visible = []
            wanted = []
        stages = [self._stage(self.fitted[name], visible) for name in wanted]
        stages = [stage for stage in stages if stage.inputs != []]
        read = [name for stage in stages for name in stage.inputs or () if name in self.table.columns]
        needed = list(dict.fromkeys([*visible, *read]))
        view = view_of(model)
        columns = [(name, self.table.columns[name].kind, self.table.digests[name]) for name in needed]
        steps = [(stage.key, stage.inputs) for stage in stages]
        key = digest(visible, columns, steps, fingerprint(view, salt=self.salt), predictions_key)
        return Inputs(
            visible=visible, needed=needed, stages=stages, view=view, key=key, predictions=predictions
        )

    def _selection(self, model: Model) -> tuple[list[str], list[str]]:
        """The columns and the fitted features that `model` asks for."""
        table = self.table
        extra = names(model.extra)
        asked = [] if model.features is None else names(model.features)
        for name in [*asked, *extra]:
            known = [*self.fitted, *table.columns, *(() if name in extra else table.outputs)]
            if name not in known:
                raise InputError(
                    f"The model {model.name!r} asks for an unknown {name!r}. {suggest(name, known)}"
                )
        if model.features is None:
            hidden = {*self.hidden, *(() if model.history else self.history)}
            hidden |= {name for name, column in table.columns.items() if column.kind == "id"}
            visible = [name for name in table.columns if name not in hidden or name in extra]
            added = [name for name in extra if name in self.fitted and name not in self.active]
            return visible, [*added, *self.active]
        columns = (column for name in [*asked, *extra] for column in table.outputs.get(name, [name]))
        visible = [name for name in dict.fromkeys(columns) if name in table.columns]
        return visible, [name for name in self.fitted if name in asked or name in extra]

    def _stage(self, feature: Fitted, visible: list[str]) -> Stage:
        inputs = None
        if callable(feature.columns):
            with blamed_on(f"The feature {feature.name!r}"):
                inputs = [name for name in visible if feature.columns(self.table.columns[name])]
        elif feature.columns is not None:
            inputs = names(feature.columns)
        return Stage(feature, self.keys[feature.name], inputs)
