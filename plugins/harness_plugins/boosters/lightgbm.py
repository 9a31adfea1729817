"""LightGBM."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from harness import InputError, suggest
from harness_plugins.boosters.base import Booster, Training, as_matrix
from harness_plugins.models.loss_model import Rows


class LightGBM(Booster):
    """LightGBM with its own parameters.

    >>> days = np.arange(100.0)[:, None]
    >>> model = LightGBM("poisson", n_estimators=100, eta=0.3).fit(days, np.repeat([2, 8], 50))
    >>> model.predict(days[[0, -1]]).round().tolist()
    [2.0, 8.0]
    """

    OBJECTIVES = {"squared": "l2", "absolute": "l1"}

    def _train(self, train: Rows, held: Rows | None, training: Training) -> list[float]:
        import lightgbm

        given = _by_main_name(training.settings)
        settings = {
            "objective": training.objective,
            "metric": training.metric,
            "num_class": self._outputs,
            "learning_rate": training.rate,
            "seed": training.seed,
            "num_threads": 1,
            "verbosity": -1,
            "force_col_wise": not given.get("force_row_wise"),
        } | given
        data = lightgbm.Dataset(train.matrix, train.y, weight=train.weights, params=settings)
        if held is None:
            self.booster_ = lightgbm.train(settings, data, training.rounds)
            return []
        losses = []

        def record(state: Any) -> None:
            for _, _, score, more_is_better, *_ in state.evaluation_result_list[:1]:
                losses.append(-score if more_is_better else score)

        self.booster_ = lightgbm.train(
            settings,
            data,
            training.rounds,
            valid_sets=[data.create_valid(held.matrix, held.y, weight=held.weights)],
            callbacks=[record, lightgbm.early_stopping(training.patience, True, verbose=False)],
        )
        return losses

    def _predict(self, matrix: Any) -> np.ndarray:
        return np.asarray(self.booster_.predict(as_matrix(matrix), num_threads=1))

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.booster_.feature_importance("gain")


@cache
def _main_names() -> dict[str, str]:
    from lightgbm.basic import _ConfigAliases

    return {name: main for main, names in _ConfigAliases._get_all_param_aliases().items() for name in names}


def _by_main_name(settings: Mapping[str, Any]) -> dict[str, Any]:
    """LightGBM itself ignores a name that it does not know. Of two names for one thing, the later holds."""
    main_names = _main_names()
    for name in settings:
        if name not in main_names:
            raise InputError(f"LightGBM has no parameter {name!r}. {suggest(name, main_names)}")
    return {main_names[name]: value for name, value in settings.items()}
