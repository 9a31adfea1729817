"""Fitting an xgboost.spark estimator as a single Spark task, which opens no port.

The estimator reads its own parameters and columns, and the result is the library's own model.
"""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import pyarrow as pa
import xgboost
from pyspark.sql import DataFrame
from xgboost.spark import data as partitions
from xgboost.spark.data import alias
from xgboost.spark.summary import XGBoostTrainingSummary

PAGE_BYTES = 32 << 20
MATRIX_SETTINGS = ("nthread", "missing", "max_bin", "enable_categorical")  # the others describe the columns


def fit_in_one_task(estimator: Any, dataset: DataFrame, threads: int | None, scratch: Path | None) -> Any:
    """With `scratch`, the rows stay on disk there. Without `threads`, the task uses the cores that it has."""
    estimator._validate_params()
    columns, layout = estimator._prepare_input_columns_and_feature_prop(dataset)
    rows = dataset.select(*columns).coalesce(1)
    if alias.qid in rows.columns:
        rows = rows.sortWithinPartitions(alias.qid)
    booster, call, matrix = estimator._get_xgb_parameters(dataset.select(*columns))
    if threads:
        booster["nthread"] = threads
        matrix["nthread"] = threads
    training = _Training(booster=booster, call=call, matrix=matrix, layout=layout, scratch=scratch)
    result = rows.mapInArrow(training.run, "model binary, config string, losses string").collect()[0]
    model = estimator._create_pyspark_model(
        estimator._convert_to_sklearn_model(bytearray(result.model), result.config),
        XGBoostTrainingSummary.from_metrics(json.loads(result.losses)),
    )
    return estimator._copyValues(model._resetUid(estimator.uid))


@dataclass(frozen=True)
class _Training:
    booster: dict[str, Any]  # the booster's parameters
    call: dict[str, Any]  # the keywords of `xgboost.train`
    matrix: dict[str, Any]  # those of `DMatrix`
    layout: Any  # which columns hold the features, and whether one marks rows for validation
    scratch: Path | None

    def run(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as directory:
            result = self._train(_pages(batches), Path(directory))
        yield pa.RecordBatch.from_pylist([result])

    def _train(self, pages: Iterator[pd.DataFrame], directory: Path) -> dict[str, Any]:
        binned = self.booster.get("tree_method", "auto") in ("auto", "hist")
        binned = binned and self.booster.get("booster") != "gblinear"
        settings = dict(self.matrix)
        if binned and "max_bin" in self.booster:
            settings["max_bin"] = self.booster["max_bin"]
        if binned and self.scratch and self.booster.get("device", "cpu") == "cpu":
            train, held = self._on_disk(pages, settings, directory)
        else:
            train, held = partitions.create_dmatrix_from_partitions(
                # The library looks for this column wherever a page lacks rows of one side.
                iterator=(page if alias.data in page else page.assign(**{alias.data: 0}) for page in pages),
                feature_cols=self.layout.features_cols_names,
                dev_ordinal=None,
                use_qdm=binned,
                kwargs=settings,
                enable_sparse_data_optim=self.layout.enable_sparse_data_optim,
                has_validation_col=self.layout.has_validation_col,
            )
        losses: dict[str, Any] = {}
        watched = [(train, "training")] if held is None else [(held, "validation")]
        if held is None and not self.call.get("early_stopping_rounds"):
            watched = []
        booster = xgboost.train(self.booster, train, evals=watched, evals_result=losses, **self.call)
        return {
            "model": bytes(booster.save_raw()),
            "config": booster.save_config(),
            "losses": json.dumps(losses),
        }

    def _on_disk(
        self, pages: Iterator[pd.DataFrame], settings: dict[str, Any], directory: Path
    ) -> tuple[Any, Any]:
        """The matrices of the training rows and of any validation rows, with a page at a time in memory."""
        own = {name: value for name, value in settings.items() if name in MATRIX_SETTINGS}
        described = {name: value for name, value in settings.items() if name not in MATRIX_SETTINGS}
        train = _Spool(directory / "train")
        held = _Spool(directory / "held")
        for page in pages:
            sides = page.groupby(alias.valid) if self.layout.has_validation_col else [(False, page)]
            for is_held, rows in sides:
                (held if is_held else train).add(self._arrays(rows) | described)
        matrix = xgboost.ExtMemQuantileDMatrix(train, **own)
        return matrix, xgboost.ExtMemQuantileDMatrix(held, ref=matrix, **own) if held.files else None

    def _arrays(self, rows: pd.DataFrame) -> dict[str, Any]:
        if self.layout.enable_sparse_data_optim:
            data = partitions._read_csr_matrix_from_unwrapped_spark_vec(rows)
        elif self.layout.features_cols_names:
            data = rows[self.layout.features_cols_names].to_numpy()
        else:
            data = partitions.stack_series(rows[alias.data])
        columns = {
            "label": alias.label,
            "weight": alias.weight,
            "base_margin": alias.margin,
            "qid": alias.qid,
        }
        return {"data": data} | {key: rows[name].to_numpy() for key, name in columns.items() if name in rows}


def _pages(batches: Iterator[pa.RecordBatch]) -> Iterator[pd.DataFrame]:
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(each.nbytes for each in waiting) >= PAGE_BYTES:
            yield pa.Table.from_batches(waiting).to_pandas()
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting).to_pandas()


class _Spool(xgboost.DataIter):
    """Pages in files, which XGBoost reads more than once."""

    def __init__(self, prefix: Path) -> None:
        super().__init__(cache_prefix=str(prefix), on_host=False)
        self.prefix = prefix
        self.files: list[str] = []
        self.position = 0

    def add(self, arrays: dict[str, Any]) -> None:
        self.files += joblib.dump(arrays, f"{self.prefix}.{len(self.files)}")

    def next(self, input_data: Callable[..., None]) -> bool:
        if self.position == len(self.files):
            return False
        input_data(**joblib.load(self.files[self.position]))
        self.position += 1
        return True

    def reset(self) -> None:
        self.position = 0
