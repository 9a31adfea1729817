"""How often rows share a value with a training row. In a random split, test rows do as training rows do."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MIN_ROWS = 8
# Rows that share a value are not independent, and every column gets a try.
STANDARD_ERRORS = 6
ALMOST_ALL = 0.95


@dataclass(frozen=True)
class Sharing:
    """Two shares of rows that would be equal if the test rows were a random draw."""

    in_train: float
    in_test: float
    train_rows: int
    test_rows: int

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray) -> Self:
        """How often a row's code occurs in another training row. Blanks, which are -1, do not count."""
        train = train[train >= 0]
        test = test[test >= 0]
        counts = np.bincount(train, minlength=test.max(initial=0) + 1)
        return cls.of_flags(counts[train] > 1, counts[test] > 0)

    @classmethod
    def of_flags(cls, train: np.ndarray, test: np.ndarray) -> Self:
        return cls(
            in_train=np.count_nonzero(train) / max(len(train), 1),
            in_test=np.count_nonzero(test) / max(len(test), 1),
            train_rows=len(train),
            test_rows=len(test),
        )

    @property
    def excess(self) -> float:
        return self.in_train - self.in_test

    @property
    def newness(self) -> float:
        """The share of the test rows that were kept apart from the training rows on purpose."""
        share = self.excess / self.in_train if self.in_train else 0.0
        return 1.0 if share >= ALMOST_ALL else round(share, 2)

    def is_lower_in_test(self, standard_errors: float = STANDARD_ERRORS) -> bool:
        """Whether the test rows fall short by more than chance."""
        if self.excess * min(self.train_rows, self.test_rows) < MIN_ROWS * standard_errors / STANDARD_ERRORS:
            return False
        rows = self.train_rows + self.test_rows
        pooled = (self.in_train * self.train_rows + self.in_test * self.test_rows) / rows
        variance = pooled * (1 - pooled) * (1 / self.train_rows + 1 / self.test_rows)
        return bool(self.excess > standard_errors * np.sqrt(variance))
