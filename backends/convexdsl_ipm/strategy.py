"""The choices that change when an attempt stalls."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Strategy:
    presolve: bool = True
    thrifty: bool = False  # no presolve for a small program with little to remove
    trust_units: bool = False  # only level the largest entries
    stable_order: bool = False  # columns before equations, whatever it costs
    fold_cones: bool = True  # cones on single columns leave the system
    separate_steps: bool = True
    # Primal and dual. A large start finds an optimum at the end of a long, flat edge.
    start_sizes: tuple[float, float] = (1, 3)
    # Takes the place of start_sizes on a semidefinite problem, for one side alone.
    leaning: float = 3e5
    overlap: bool = True  # sparse blocks may be decomposed into cliques that overlap
    polish_cones: bool = False  # polish even if that costs a conic program one more factorisation
    seek_zeros: bool = False  # if polishing fails, take more steps and try again


STRATEGIES = (
    Strategy(thrifty=True),
    Strategy(stable_order=True, start_sizes=(1e6, 1), leaning=1e3, overlap=False),
    Strategy(
        presolve=False,
        trust_units=True,
        stable_order=True,
        fold_cones=False,
        separate_steps=False,
        start_sizes=(1, 1e4),
        leaning=30,
    ),
)
