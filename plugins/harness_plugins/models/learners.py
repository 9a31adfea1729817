"""Smooth models that set their own regularisation: linear, a neural network and a kernel machine."""

from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.spatial import distance
from sklearn.linear_model import ElasticNet, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor

from harness_plugins.models.loss_model import LossModel, Weights
from harness_plugins.models.ridge import ridge

NOISE_SAMPLE = 20_000


class SmoothModel(LossModel):
    """A model that minimises squared error or log loss on a matrix without blanks."""

    def fit(self, matrix: Any, y: np.ndarray, sample_weight: Weights = None) -> Self:
        """Fit on classes, or on a quantity in standard units."""
        matrix, y, weights = self._training_rows(matrix, y, sample_weight)
        if self.loss == "classes":
            self._fit(matrix, y, weights)
            return self
        if self.loss == "absolute":  # squared error stands in for it, so the tails must not dominate
            y = np.clip(y, *np.quantile(y, [0.02, 0.98], weights=weights, method="inverted_cdf"))
        self._fit(matrix, ((y - self.centre_) / self.scale_).astype(matrix.dtype), weights)
        if self.loss == "absolute":
            errors = y - (self._predict(matrix).astype(float) * self.scale_ + self.centre_)
            self.centre_ += np.quantile(errors, 0.5, weights=weights, method="inverted_cdf")
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Once it is fitted, without the inner splits, which are as long as the table."""
        state = dict(super().__getstate__())
        if "cv" in state and hasattr(self, "n_features_in_"):
            state["cv"] = None
        return state

    def _fit(self, matrix: np.ndarray, y: np.ndarray, weights: Weights) -> None:
        raise NotImplementedError


def _outputs(model: Any, matrix: np.ndarray) -> np.ndarray:
    return model.predict_proba(matrix) if hasattr(model, "predict_proba") else model.predict(matrix).ravel()


def _indicators(y: np.ndarray) -> np.ndarray:
    return np.eye(y.max() + 1, dtype=np.float32)[y][:, int(y.max() == 1) :]


class _Coefficients(SmoothModel):
    model_: Any

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        return _outputs(self.model_, matrix)

    @property
    def coef_(self) -> np.ndarray:
        return self.model_.coef_ * (1 if self.loss == "classes" else self.scale_)

    @property
    def intercept_(self) -> np.ndarray:
        return (
            self.model_.intercept_
            if self.loss == "classes"
            else self.model_.intercept_ * self.scale_ + self.centre_
        )


class Linear(_Coefficients):
    """Ridge or logistic regression with the penalty that suits ridge best, times `penalty`."""

    def __init__(self, loss: str = "squared", penalty: float = 1.0, cv: Any = None) -> None:
        self.loss = loss
        self.penalty = penalty
        self.cv = cv

    def _fit(self, matrix: np.ndarray, y: np.ndarray, weights: Weights) -> None:
        targets = _indicators(y) if self.loss == "classes" else y[:, None]
        self.model_ = fit = ridge(matrix, targets, weights, self.cv, self.penalty)
        if self.loss == "classes":
            # A slope on probabilities is the slope on log odds times the labels' variance.
            cost = 1 / (fit.penalty * np.clip(fit.noise, 1e-3, 0.25))
            self.model_ = LogisticRegression(C=cost, max_iter=100, tol=3e-4).fit(matrix, y, weights)


class Lasso(_Coefficients):
    """Linear or logistic regression with an L1 penalty: `penalty` times one that suits the table's size."""

    def __init__(self, loss: str = "squared", penalty: float = 1.0, random_state: int | None = None) -> None:
        self.loss = loss
        self.penalty = penalty
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, matrix: np.ndarray, y: np.ndarray, weights: Weights) -> None:
        rows = len(y) if weights is None else weights.sum()
        alpha = 0.1 * self.penalty / np.sqrt(rows)
        if self.loss == "classes":
            solver = {"solver": "saga", "tol": 1e-3, "random_state": self.random_state}
            self.model_ = LogisticRegression(C=1 / (alpha * rows), l1_ratio=1, **solver)
        else:
            self.model_ = ElasticNet(alpha, l1_ratio=1, tol=1e-3)
        self.model_.fit(matrix, y, weights)


class Network(SmoothModel):
    """scikit-learn's MLP for about `steps` updates, with a falling learning rate.

    Its weight decay is `decay` times the noise that remains in the target, as for a Gaussian prior.
    """

    MAX_EPOCHS = 50
    DEAD_WEIGHT = 1e-6
    # Each stage's share of the steps, and of the rate.
    STAGES = ((0.2, 1.0), (0.2, 1.0), (0.2, 1.0), (0.25, 0.3), (0.15, 0.06))

    def __init__(
        self,
        loss: str = "squared",
        width: int = 64,
        depth: int = 2,
        steps: int = 1000,
        batch: int = 128,
        learning_rate: float = 0.005,
        decay: float = 30.0,
        activation: str = "relu",
        random_state: int | None = None,
    ) -> None:
        self.loss = loss
        self.width = width
        self.depth = depth
        self.steps = steps
        self.batch = batch
        self.learning_rate = learning_rate
        self.decay = decay
        self.activation = activation
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _fit(self, matrix: np.ndarray, y: np.ndarray, weights: Weights) -> None:
        if weights is not None:
            weights = weights + 1e-9  # a batch that weighs nothing has no mean
        batch = min(self.batch, -(-len(y) // 8))
        all_epochs = min(self.steps * batch / len(y), self.MAX_EPOCHS)
        kind = MLPClassifier if self.loss == "classes" else MLPRegressor
        self.model_ = model = kind(
            hidden_layer_sizes=(self.width,) * self.depth,
            activation=self.activation,
            batch_size=batch,
            warm_start=True,
            n_iter_no_change=10**6,
            random_state=np.random.RandomState(self.random_state),
        )
        decay = self.decay * min(1, len(y) / 1000)  # a few rows could not hold any weight against all of it
        noise = 1.0 if self.loss == "classes" else 0.2
        for share, rate in self.STAGES:
            epochs = max(1, round(all_epochs * share))
            alpha = decay * noise * batch / len(y)  # scikit-learn applies it per batch
            model.set_params(max_iter=epochs, learning_rate_init=self.learning_rate * rate, alpha=alpha)
            model.fit(matrix, y, weights)
            for layer in model.coefs_:  # a dead unit's weights decay into subnormal numbers, which are slow
                layer[np.abs(layer) < self.DEAD_WEIGHT] = 0
            if self.loss != "classes":
                noise = float(np.mean((model.predict(matrix[:NOISE_SAMPLE]) - y[:NOISE_SAMPLE]) ** 2))
        self.model_._optimizer = None  # twice the weights' size, and of no use to predictions

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        return _outputs(self.model_, matrix)


class Kernel(SmoothModel):
    """A Matérn kernel on `centres` training rows, with a linear model on top.

    Each column is stretched by how strongly the previous fit depends on it, `passes` times over: the
    diagonal form of the recursive feature machine (Radhakrishnan and others, 2024).
    """

    CHUNK = 20_000

    def __init__(
        self,
        loss: str = "squared",
        centres: int = 400,
        passes: int = 2,
        bandwidth: float = 1.5,
        power: float = 0.5,
        cv: Any = None,
        random_state: int | None = None,
    ) -> None:
        self.loss = loss
        self.centres = centres
        self.passes = passes
        self.bandwidth = bandwidth
        self.power = power
        self.cv = cv
        self.random_state = random_state

    def _fit(self, matrix: np.ndarray, y: np.ndarray, weights: Weights) -> None:
        order = np.random.default_rng(self.random_state).permutation(len(y))
        targets = _indicators(y) if self.loss == "classes" else y[:, None]
        few = order[:3000]
        stretch = np.ones(matrix.shape[1], np.float32)
        for _ in range(self.passes):
            self._place(matrix[order[: self.centres // 2]], stretch)
            stretch = self._sensitivity(matrix[few], targets[few] - targets[few].mean(axis=0)) ** self.power
        self._place(matrix[order[: self.centres]], stretch)
        head = Linear("classes" if self.loss == "classes" else "squared", cv=self.cv)
        self.head_ = head.fit(self._features(matrix), y, weights)

    def _place(self, centres: np.ndarray, stretch: np.ndarray) -> None:
        spread = np.sqrt(2 * np.sum((centres * stretch).var(axis=0))) or 1
        self.stretch_ = (stretch / (spread * self.bandwidth)).astype(np.float32)
        self.centres_ = centres * self.stretch_
        gram = _matern(np.sqrt(3) * distance.cdist(self.centres_, self.centres_)) + 1e-4 * np.eye(
            len(centres)
        )
        inverse = linalg.solve_triangular(linalg.cholesky(gram, lower=True), np.eye(len(centres)), lower=True)
        self.whitening_ = (inverse.T * 5).astype(np.float32)

    def _distances(self, matrix: np.ndarray) -> np.ndarray:
        points = matrix * self.stretch_
        centres = self.centres_
        squares = (points**2).sum(axis=1)[:, None] + (centres**2).sum(axis=1) - 2 * points @ centres.T
        return np.sqrt(np.maximum(3 * squares, 0))

    def _features(self, matrix: np.ndarray) -> np.ndarray:
        chunks = (matrix[start : start + self.CHUNK] for start in range(0, len(matrix), self.CHUNK))
        return np.vstack([_matern(self._distances(chunk)) @ self.whitening_ for chunk in chunks])

    def _sensitivity(self, matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Per column, the mean squared slope of a kernel ridge fit."""
        distances = self._distances(matrix)
        fit = ridge(_matern(distances) @ self.whitening_, targets)
        points = matrix * self.stretch_
        decay = np.exp(-distances)
        total = np.zeros(matrix.shape[1])
        for coefficients in (self.whitening_ @ fit.coef_.T).T.astype(np.float32):
            pull = decay * coefficients
            total += (
                ((pull @ self.centres_ - points * pull.sum(axis=1)[:, None]) * self.stretch_) ** 2
            ).mean(axis=0)
        return (total / (total.max() or 1) + 1e-6).astype(np.float32)

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        return _outputs(self.head_, self._features(matrix))


def _matern(distances: np.ndarray) -> np.ndarray:
    return (1 + distances) * np.exp(-distances)
