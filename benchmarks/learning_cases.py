"""The models, the data and the weights of the learning benchmark."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from convexdsl.api.written import TextCompiler
from convexdsl.data import read_container
from convexdsl.program import Floats, Program

_HEADER = "param A[m, n]\nparam y[m]\nparam lambda nonneg\nvar w[n]\n"
_SQUARED, _LOGISTIC = "sum_squares(z - y) / (2 * m)", "mean(logistic(-y .* z))"
MODELS = {
    "lasso": f"{_SQUARED} + lambda * norm(w, 1)",
    "elastic": f"{_SQUARED} + lambda * (norm(w, 1) + sum_squares(w) / 2)",
    "l1-logistic": f"{_LOGISTIC} + lambda * norm(w, 1)",
    "l2-logistic": f"{_LOGISTIC} + lambda / 2 * sum_squares(w)",
    "svm": "mean(pos(1 - y .* z)) + lambda / 2 * sum_squares(w)",
    "path": f"{_SQUARED} + lambda * norm(w, 1)",
}


@dataclass(frozen=True)
class Case:
    name: str
    task: str
    features: Any
    labels: Floats
    lambdas: Floats  # one, or a path
    intercept: bool = False

    @property
    def text(self) -> str:
        declared, margins = ("var b\n", "(A * w + b)") if self.intercept else ("", "(A * w)")
        return f"{_HEADER}{declared}minimize {MODELS[self.task].replace('z', margins)}"

    def values(self, weight: float) -> dict[str, Any]:
        return {"A": self.features, "y": self.labels, "lambda": weight}

    def program(self, weight: float) -> Program:
        return TextCompiler(self.text, self.name).compile(self.values(weight)).program


def _public(path: Path) -> tuple[Any, Floats]:
    """Many classes are split into two halves."""
    parts: Any = read_container(path)
    return parts["features"], np.where(parts["labels"] > parts["labels"].mean(), 1.0, -1.0)


def _generated(rows: int, columns: int, density: float) -> tuple[Any, Floats]:
    random = np.random.default_rng(0)
    if density == 1:
        features = random.normal(size=(rows, columns))
        features[:, 1:] += 0.6 * features[:, :-1]
    else:
        normal = random.standard_normal
        features = sparse.random_array((rows, columns), density=density, rng=0, data_sampler=normal)
        features = features.tocsr()
    features /= np.sqrt(columns * density)
    signal = features @ (random.normal(size=columns) * (random.random(columns) < 0.02))
    return features, np.sign(signal + 0.3 * signal.std() * random.normal(size=rows))


def cases(folder: Path, patterns: list[str]) -> Iterator[Case]:
    sources = {
        "a9a": partial(_public, folder / "a9a.libsvm.gz"),
        "news20": partial(_public, folder / "news20.libsvm.gz"),
        "sparse": partial(_generated, 20_000, 100_000, 1e-3),
        "dense": partial(_generated, 1000, 3000, 1),
    }
    for source, load in sources.items():
        data = None
        for task in MODELS:
            for strength in ("weak",) if task == "path" else ("strong", "weak"):
                name = f"{source}/{task}/{strength}"
                if any(fnmatch(name, pattern) for pattern in patterns):
                    data = data or load()
                    yield Case(name, task, *data, _lambdas(task, strength, *data))


def _lambdas(task: str, strength: str, features: Any, labels: Floats) -> Floats:
    """0.1 and 0.01 of the weight that leaves all zeros; or C = 0.1 and 10, for unit rows."""
    if task in ("l2-logistic", "svm"):
        squares = (features * features).sum() / len(labels)
        return np.array([squares / len(labels) * (10 if strength == "strong" else 0.1)])
    largest = np.abs(labels @ features).max() / len(labels) / (2 if task == "l1-logistic" else 1)
    if task == "path":
        return largest * np.geomspace(1, 0.01, 100)
    return np.array([largest * (0.1 if strength == "strong" else 0.01)])
