"""What plugins need to bring pyspark.ml stages of their own. This module imports no pyspark."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

Shortcut = Callable[[np.ndarray], np.ndarray]


def backticked(name: str) -> str:
    """A column's name as Spark must be given it, or it would read a dot as a field.

    >>> backticked("p.q")
    '`p.q`'
    """
    return "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class Placement:
    """What one fit may use.

    Attributes:
        workers: How many cores.
        scratch: For a table that no process can hold, a folder that every worker can write to.
        matrix: The view's columns, where the stage is given them one by one beside the vector.
    """

    workers: int = 1
    scratch: Path | None = None
    matrix: tuple[str, ...] = ()


class SparkLibrary:
    """How the Spark engine runs the pyspark.ml stages of a library that does its own training.

    A subclass is in force once it is defined. Such a stage gets NaN for a blank, and a partition per worker.
    """

    stages: ClassVar[tuple[type, ...]] = ()  # the classes of its estimators and of their models

    def place(self, estimator: Any, placement: Placement) -> None:
        """Make a fresh copy of one of its estimators ready to be fitted."""

    def shortcut(self, model: Any) -> Shortcut | None:
        """A function from a matrix to a fitted model's values or probabilities, which needs no Spark."""
        return None

    def importances(self, model: Any) -> np.ndarray | None:
        """One for each column that a fitted model reads."""
        return None


def library_of(stage: Any) -> SparkLibrary | None:
    """None for MLlib's own stages and for plain Python ones. The latest definition wins."""
    libraries = reversed(SparkLibrary.__subclasses__())
    return next((library() for library in libraries if isinstance(stage, library.stages)), None)
