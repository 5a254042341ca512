"""Times `auto` against the better of `risk` and `ipm`, on generated learning models.

Every third case is held out of tuning, and has a summary of its own.
"""

import argparse
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import product
from math import inf
from pathlib import Path
from time import perf_counter, process_time
from typing import Any

import numpy as np
from scipy import sparse

from convexdsl.api import registry
from convexdsl.api.written import TextCompiler
from convexdsl.program import Program
from convexdsl.settings import Settings

BACKENDS = "auto", "risk", "ipm"
# Rows, columns and density.
SHAPES = {
    "tiny": (60, 10, 1),
    "small": (400, 25, 1),
    "small-wide": (50, 300, 1),
    "small-sparse": (500, 500, 0.02),
    "tall": (3000, 50, 1),
    "wide": (200, 1500, 1),
    "tall-sparse": (8000, 300, 0.03),
    "wide-sparse": (1000, 8000, 0.005),
    "large-tall": (10_000, 100, 1),
    "large-sparse": (2500, 20_000, 0.01),
}
# Of the margins z, with labels y, targets t, counts c, and classes in the rows of Y.
LOSSES = {
    "squared": "sum_squares(z - t) / (2 * m)",
    "logistic": "mean(logistic(-y .* z))",
    "softmax": "(sum(log_sum_exp(z, dim = 2)) - sum(Y .* z)) / m",
    "hinge": "mean(pos(1 - y .* z))",
    "squared-hinge": "mean(pos(1 - y .* z)^2)",
    "huber": "mean(huber(z - t, 0.5))",
    "absolute": "norm(z - t, 1) / m",
    "quantile": "mean(max(0.8 * (t - z), 0.2 * (z - t)))",
    "poisson": "mean(exp(z) - c .* z)",
}
_RIDGE = "ridge * sum_squares(w)"
REGULARISERS = {
    "l1": "lambda * sum(abs(w))",
    "ridge": _RIDGE,
    "elastic": f"lambda * sum(abs(w)) + {_RIDGE} / 10",
    "groups": "2 * lambda * sum(norm(reshape(w, size / 5, 5), dim = 2))",
    "box": f"{_RIDGE} / 10\nsubject to\n  0 <= w <= radius / 5",
    "simplex": "0\nsubject to\n  w >= 0\n  sum(w) == radius",
    "l1-ball": "0\nsubject to\n  sum(abs(w)) <= radius",
    "l2-ball": "0\nsubject to\n  sum_squares(w) <= radius",
}
# The share of the ℓ1 weight that leaves all zeros, the ridge for unit rows, and a set's size.
STRENGTHS = {"strong": (0.2, 10.0, 2.0), "weak": (0.02, 0.01, 10.0)}
_CLASSES = 3
_DRAWS = 3  # of data for each loss and regulariser
_ROUNDS, _ENOUGH_SECONDS, _LONG_SECONDS = 5, 0.1, 1.0  # only a long solve is not repeated
_SLACK = 0.003  # seconds, that the second ratio forgives


@dataclass(frozen=True)
class Case:
    number: int
    loss: str
    regulariser: str
    shape: str
    features: str  # "centred" or "nonnegative"
    strength: str

    @property
    def name(self) -> str:
        part = "held-out" if self.number % 3 == 2 else "tuning"
        return "/".join(
            [part, self.loss, self.regulariser, self.shape, self.features, self.strength]
        )

    def program(self) -> Program:
        values = self._values()
        model = "var w[n]\nvar b\nlet z = A * w + b"
        if self.loss == "softmax":
            model = f"var w[n, {_CLASSES}]\nlet z = A * w"
        size = SHAPES[self.shape][1] * (_CLASSES if self.loss == "softmax" else 1)
        text = (
            f"param A[m, n]\nparam y[m]\nparam t[m]\nparam c[m]\nparam Y[m, {_CLASSES}]\n"
            f"param lambda nonneg\nparam ridge nonneg\nparam radius\n{model}\nminimize "
            f"{LOSSES[self.loss]} + {REGULARISERS[self.regulariser].replace('size', str(size))}"
        )
        return TextCompiler(text, self.name).compile(values).program

    def _values(self) -> dict[str, Any]:
        random, (rows, columns, density) = np.random.default_rng(self.number), SHAPES[self.shape]
        draw: Any = random.standard_normal if self.features == "centred" else random.random
        if density == 1:
            features = draw((rows, columns))
            features[:, 1:] += 0.6 * features[:, :-1]
        else:
            shape = rows, columns
            features = sparse.random_array(shape, density=density, rng=random, data_sampler=draw)
        features = features / np.sqrt(columns * density)
        signal = features @ (random.normal(size=columns) * (np.arange(columns) % 10 == 0))
        signal = (signal - signal.mean()) / signal.std()
        targets = signal + 0.5 * random.normal(size=rows)
        labels, (share, ridge, radius) = np.sign(targets), STRENGTHS[self.strength]
        return {
            "A": features,
            "y": labels,
            "t": targets,
            "c": random.poisson(np.exp(np.minimum(signal, 3) / 2)),
            "Y": np.eye(_CLASSES)[np.digitize(targets, [-0.5, 0.5])],
            "lambda": share * np.abs((labels - labels.mean()) @ features).max() / rows,
            "ridge": ridge / rows,
            "radius": radius,
        }


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    choices = list(SHAPES), ["centred", "nonnegative"], list(STRENGTHS)
    for number, (loss, regulariser, _) in enumerate(product(LOSSES, REGULARISERS, range(_DRAWS))):
        shape, features, strength = (str(random.choice(among)) for among in choices)
        yield Case(number, loss, regulariser, shape, features, strength)


def seconds(program: Program, backend: str, cap: float, one_core: bool) -> float:
    """Of a solve with its check. Infinite unless the status is optimal."""
    clock = process_time if one_core else perf_counter
    settings, started = Settings(time_limit=cap, threads=1 if one_core else None), clock()
    try:
        status = registry.run(program, backend, settings, None)[1].status
    except registry.Unfit:
        return inf
    taken = clock() - started
    for thread in threading.enumerate():
        if thread.name == "convexdsl":  # a solve that was cut off, and is finishing a long call
            thread.join()
    return taken if status == "optimal" else inf


def measure(program: Program, backends: list[str], cap: float, one_core: bool) -> dict[str, float]:
    """The least of a few rounds, so that no backend alone pays for imports and fresh memory."""
    times: dict[str, list[float]] = {backend: [] for backend in backends}
    for done, backend in product(range(_ROUNDS), backends):
        if sum(times[backend]) < (_ENOUGH_SECONDS if done > 1 else _LONG_SECONDS):
            own_cap = 2 * cap if backend == "auto" else cap
            times[backend].append(seconds(program, backend, own_cap, one_core))
    return {backend: min(own) for backend, own in times.items()}


def summary(records: list[dict[str, float]]) -> str:
    """Of the cases that one of the two solved."""
    pairs = [(times["auto"], min(times["risk"], times["ipm"])) for times in records]
    auto, better = np.array([pair for pair in pairs if pair[1] < inf]).T
    ratios, forgiving = auto / better, (auto - _SLACK) / better
    return (
        f"{len(ratios)} cases, median {np.median(ratios):.2f}, worst {ratios.max():.1f}; less "
        f"{1000 * _SLACK:.0f} ms, worst {forgiving.max():.1f} and {(forgiving > 2).sum()} above 2"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.choosing", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="cases, such as 'tuning/hinge/*'")
    add("--cap", type=float, default=10.0, help="seconds for a solve; twice that for auto")
    add("--one-core", action="store_true", help="one thread and its processor time")
    add("--results", type=Path, help="a JSON file that keeps the figures between runs")
    add("--again", nargs="*", choices=BACKENDS, default=[], help="measure these though kept")
    options = parser.parse_args()
    path, parts = options.results, dict[str, list[dict[str, float]]]()
    records = json.loads(path.read_text()) if path and path.exists() else {}
    for case in cases():
        if not any(fnmatch(case.name, pattern) for pattern in options.patterns):
            continue
        times = records.setdefault(f"{case.number} {case.name}", {})
        if due := [name for name in BACKENDS if name in options.again or name not in times]:
            times |= measure(case.program(), due, options.cap, options.one_core)
        figures = "".join(f"  {name} {1000 * times[name]:7.1f} ms" for name in BACKENDS)
        ratio = times["auto"] / min(times["risk"], times["ipm"])
        print(f"{case.name:66}{figures}  {ratio:5.2f}", flush=True)
        parts.setdefault(case.name.partition("/")[0], []).append(times)
        if path:
            path.write_text(json.dumps(records, indent=1))
    for part, own in parts.items():
        print(f"{part}: {summary(own)}")


if __name__ == "__main__":
    main()
