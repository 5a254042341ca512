"""Reading and compiling a transport model over a sparse set of routes, against vectorised cvxpy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.models.comparison import Row
from benchmarks.models.measuring import run_python

ROUTES = {"100k": 100_000, "1m": 1_000_000}
_ROUTES_A_MARKET = 20

_MODEL = """
table plants = load("plants.csv")
table markets = load("markets.csv")
table routes = load("routes.csv")
set Plants = plants.name
set Markets = markets.name
set Routes in (Plants, Markets) = (routes.plant, routes.market)
param capacity[Plants] = plants.capacity by name
param demand[Markets] = markets.demand by name
param cost[Routes] = routes.cost by plant, market
var ship[Routes] >= 0
minimize sum(cost[p, k] * ship[p, k] for (p, k) in Routes)
subject to
  supply[p in Plants]: sum(ship[p, k] for k in Markets if (p, k) in Routes) <= capacity[p]
  serve[k in Markets]: sum(ship[p, k] for p in Plants if (p, k) in Routes) >= demand[k]
"""

# Each script prints its seconds after its imports.
_OURS = """
import time, scipy.sparse, convexdsl.api.model, convexdsl.api.written
started = time.perf_counter()
convexdsl.load("transport.cvx").check()
print(time.perf_counter() - started)
"""
_TWIN = """
import time, cvxpy as cp, numpy as np, pandas as pd, scipy.sparse as sp
started = time.perf_counter()
plants, markets, routes = (pd.read_csv(f"{name}.csv") for name in ("plants", "markets", "routes"))
def incidence(table, keys):
    rows, n = pd.Index(table.name).get_indexer(keys), len(keys)
    return sp.csc_array((np.ones(n), rows, np.arange(n + 1)), shape=(len(table), n))
ship = cp.Variable(len(routes), nonneg=True)
supply = incidence(plants, routes.plant) @ ship <= plants.capacity.to_numpy()
serve = incidence(markets, routes.market) @ ship >= markets.demand.to_numpy()
problem = cp.Problem(cp.Minimize(routes.cost.to_numpy() @ ship), [supply, serve])
problem.get_problem_data("CLARABEL")
print(time.perf_counter() - started)
"""


def rows(is_chosen: Callable[[str], bool]) -> Iterator[Row]:
    for name in filter(is_chosen, ROUTES):
        with TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_transport, Path(folder), ROUTES[name]).result()
            ours, theirs = (run_python(["-c", script], Path(folder)) for script in (_OURS, _TWIN))
        yield Row(f"{name} routes", float(ours.output), float(theirs.output))
        yield Row(f"{name} routes, memory", ours.megabytes, theirs.megabytes, unit="MB")


def write_transport(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    markets = np.char.add("market", np.arange(count // _ROUTES_A_MARKET).astype(str))
    plants = np.char.add("plant", np.arange(len(markets) // 5).astype(str))
    pairs = rng.choice(len(plants) * len(markets), count, replace=False)
    plant, market = np.divmod(pairs, len(markets))
    tables = {
        "plants": {"name": plants, "capacity": rng.integers(500, 900, len(plants))},
        "markets": {"name": markets, "demand": rng.integers(10, 90, len(markets))},
        "routes": {"plant": plants[plant], "market": markets[market], "cost": rng.random(count)},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).round(4).to_csv(folder / f"{name}.csv", index=False)
    (folder / "transport.cvx").write_text(_MODEL)
