"""Looking into pyspark.ml objects: their parts, their fingerprint, and how they are stored."""

import io
import marshal
import pickle
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from types import CodeType
from typing import Any

from py4j.java_gateway import JavaObject
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.param import Param, Params
from pyspark.ml.wrapper import JavaModel

from harness.base.fingerprint import parts
from harness.base.importing import CodePickler
from harness.engines.spark import session
from harness.features.views import picks_columns
from harness.training.estimators import with_settings

# The columns that the harness adds. No file's column is called so, so none can be taken for the label.
# An RFormula can only name those that start with a letter.
LABEL = "harness__label"
WEIGHT = "harness__weight"
POSITION = "harness__position"
BOOKKEEPING = {"uid", "logger", "_java_obj", "_paramMap", "_defaultParamMap", "_params", "_input_kwargs"}


def is_mllib(item: Any) -> bool:
    return isinstance(item, Params)


def setting(stage: Params, name: str) -> Any:
    """The value of a parameter, or None if `stage` has no such parameter or no value for it."""
    return stage.getOrDefault(name) if stage.hasParam(name) and stage.isDefined(name) else None


def sequence(item: Any) -> list[Any]:
    """The stages that rows pass through, in order: pipelines are opened, and a search is its candidate."""
    if isinstance(item, Pipeline | PipelineModel):
        stages = item.getStages() if isinstance(item, Pipeline) else item.stages
        return [inner for stage in stages for inner in sequence(stage)]
    candidate = getattr(item, "bestModel", None) or setting(item, "estimator")
    return [item] if candidate is None else sequence(candidate)


def predictor(item: Any) -> Any:
    """The last stage that predicts."""
    stages = sequence(item)
    return next((stage for stage in reversed(stages) if stage.hasParam("predictionCol")), stages[-1])


def everything(item: Any) -> Iterator[Any]:
    """`item` and all the pyspark.ml objects inside it, evaluators included."""
    if isinstance(item, list):
        for member in item:
            yield from everything(member)
    elif is_mllib(item):
        yield item
        yield from everything(item.stages if isinstance(item, PipelineModel) else [*item._paramMap.values()])


def columns_of(stage: Params, side: str) -> list[str]:
    """A transformer's "input" or "output" columns."""
    single = setting(stage, f"{side}Col")
    return setting(stage, f"{side}Cols") or ([single] if single else [])


@picks_columns.register
def _picks_columns(estimator: Params) -> bool:
    first = sequence(estimator)[0]
    read = columns_of(first, "input") or setting(first, "features_cols") or [setting(first, "featuresCol")]
    return read != ["features"] or first.hasParam("formula")


@parts.register
def _parts(item: Params) -> Iterator[Any]:
    """Without the uid, nor the defaults that are drawn anew in every process."""
    yield type(item)
    places = {stage.uid: place for place, stage in enumerate(everything(item))}
    for param, value in sorted(item.extractParamMap().items(), key=lambda pair: pair[0].name):
        if param.name == "estimatorParamMaps":
            yield [[(places.get(p.parent), p.name, v) for p, v in grid.items()] for grid in value]
        elif item.isSet(param) or param.name not in ("seed", "outputCol"):
            yield param.name, value
    yield {name: v for name, v in vars(item).items() if name not in BOOKKEEPING and not isinstance(v, Param)}
    if isinstance(item, JavaModel):  # fitted elsewhere: what it learnt is in the JVM
        yield _java_bytes(item._java_obj)


@with_settings.register
def _with_settings(estimator: Params, settings: Mapping[str, Any]) -> Any:
    """In a pipeline, the settings are those of the stage that predicts."""
    estimator = thaw(freeze(estimator))
    settings = dict(settings)
    if hasattr(estimator, "trace") and "rounds" in settings:
        estimator.rounds = settings.pop("rounds")
    predictor(estimator)._set(**settings)
    return estimator


class _Pickler(CodePickler):
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, JavaObject):
            return _java_object, (_java_bytes(item),)
        if isinstance(item, CodeType):  # cloudpickle drops the file's name, which a worker's traceback needs
            return marshal.loads, (marshal.dumps(item),)
        return super().reducer_override(item)


def freeze(item: Any) -> bytes:
    """Unlike `save`, this runs no Spark job, needs no shared disk, and takes a user's plain Python stages."""
    buffer = io.BytesIO()
    _Pickler(buffer).dump(item)
    return buffer.getvalue()


def thaw(frozen: bytes) -> Any:
    session.current()
    return pickle.loads(frozen)


def _java_class(name: str) -> Any:
    return getattr(session.current()._jvm, name)


def _java_bytes(item: Any) -> bytes:
    """Through a file, because Py4J hands bytes over one by one."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "object")
        sink = _java_class("java.io.BufferedOutputStream")(_java_class("java.io.FileOutputStream")(str(file)))
        with closing(_java_class("java.io.ObjectOutputStream")(sink)) as stream:
            stream.writeObject(item)
        return file.read_bytes()


def _java_object(content: bytes) -> Any:
    loader = _java_class("java.lang.Thread").currentThread().getContextClassLoader()  # knows the user's jars
    reader = _java_class("org.apache.commons.io.input.ClassLoaderObjectInputStream")
    with closing(reader(loader, _java_class("java.io.ByteArrayInputStream")(content))) as stream:
        return stream.readObject()
