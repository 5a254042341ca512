"""A result as text for a person: the verdict, then values and prices, with long arrays abridged."""

from collections.abc import Collection, Sequence
from typing import TypeVar

import numpy as np

from convexdsl.api.result import Result
from convexdsl.api.tables import (
    ELLIPSIS,
    MOST_ROWS,
    Row,
    aligned,
    entry_rows,
    magnitude,
    number,
    printable,
    value_lines,
)
from convexdsl.explaining.explanation import Explanation
from convexdsl.lowering.joins import Indices
from convexdsl.lowering.labelled import Answer, Labelled, Priced

Entry = TypeVar("Entry")

_FEW_ENTRIES = 3
_MOST_NAMES = 40
MEANINGS = {
    "infeasible": "no point satisfies the constraints",
    "unbounded": "the objective improves without end",
    "inaccurate": "the solver stopped short of the tolerance",
    "limit": "stopped before the answer was proved",
    "unknown": "nothing could be proved",
}


def describe(result: Result, shown: Collection[str] = ()) -> str:
    """The arrays named in `shown` are printed in full."""
    answer = result.answer
    derivatives = {name: entry for name, entry in (result.derivatives or {}).items() if entry}
    sections = [
        aligned(summary_rows(result), text_columns=2),
        *map(_listing, explanation_tables(result.explanation).items()),
        _values(f"variables{point_phrase(result)}", answer.variables, shown),
        _values("expressions", answer.expressions, shown),
        *_prices(answer, shown, "" if result.nodes is None else ", integers fixed"),
        _values("sensitivity of the optimal value", derivatives, shown),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def point_phrase(result: Result) -> str:
    return {"optimal": "", "unbounded": " at a feasible point"}.get(
        result.status, " at the best point found"
    )


def summary_rows(result: Result) -> list[Row]:
    meaning = MEANINGS.get(result.status)
    rows = [["status", f"{result.status}: {meaning}" if meaning else result.status]]
    bound_name, step = (
        ("dual objective", "iteration") if result.nodes is None else ("search's bound", "node")
    )
    if result.objective is not None:
        primal, dual = number(result.primal_residual, 2), number(result.dual_residual, 2)
        rows += [
            ["objective", number(result.objective, 10)],
            [bound_name, number(result.dual_objective, 10)],
            ["gap", f"{number(result.gap, 2)} (relative {number(result.relative_gap, 2)})"],
            ["residuals", f"primal {primal}, dual {dual}"],
        ]
    elif result.dual_objective is not None:
        rows.append([bound_name, number(result.dual_objective, 10)])
    if not result.backend:
        return rows
    seconds = result.seconds.solve + result.seconds.verify
    iterations = f"{result.iterations} {step}{'' if result.iterations == 1 else 's'}"
    rows.append(
        ["solver", f"{result.backend}, {result.problem_class}, {iterations}, {seconds:.3f} s"]
    )
    return rows


def explanation_tables(why: Explanation) -> dict[str, list[Row]]:
    """By title, with names and perhaps numbers; each is cut to its first rows."""
    conflict = "these cannot all hold"
    conflict += (
        " in integers" * why.uses_integers + " where the objective is defined" * why.uses_domain
    )
    if why.irreducible and len(why.conflict) > 1:
        conflict += "; any fewer can"
    largest = sorted(why.repair.items(), key=lambda item: -abs(item[1]))
    total = number(sum(map(abs, why.repair.values())))
    tables = {
        conflict: _conflict_rows(why.conflict),
        f"the least repair changes right-hand sides by {total} in all": (
            [[name, "+" * (change > 0) + number(change)] for name, change in largest[:MOST_ROWS]],
            len(largest),
        ),
        "these run away together, at these rates": (
            [
                [name, "+" * (rate > 0) + number(rate)]
                for name, rate in list(why.runaway.items())[:MOST_ROWS]
            ],
            len(why.runaway),
        ),
    }
    return {
        title: rows
        + [[f"{ELLIPSIS} and {count - len(rows):,} more; --json lists them all"]]
        * (count > len(rows))
        for title, (rows, count) in tables.items()
        if rows
    }


def _conflict_rows(names: Sequence[str]) -> tuple[list[Row], int]:
    """The first rows, and how many there are. In a long conflict a large family takes one."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(name.partition("[")[0], []).append(name)
    rows: list[Row] = []
    for entries in families.values():
        if len(names) > MOST_ROWS and len(entries) > _FEW_ENTRIES:
            entries = [f"{entries[0]} to {entries[-1]}: {len(entries):,} entries"]
        rows += [[entry] for entry in entries]
    return rows[:MOST_ROWS], len(rows)


def _listing(table: tuple[str, list[Row]]) -> list[str]:
    title, rows = table
    return [title, *aligned([list(map(printable, row)) for row in rows], indent="  ")]


def _values(title: str, values: dict[str, Labelled], shown: Collection[str]) -> list[str]:
    kept, remark = _first_few(values, shown)
    return [title, *value_lines(kept, shown), *remark] if values else []


def _prices(answer: Answer, shown: Collection[str], caveat: str) -> list[list[str]]:
    """The written constraints, then the declared bounds that bind."""
    sides = ("lower", "upper", "psd")
    declared = {f"{name}.{side}" for name in answer.variables for side in sides}
    # A slack is a difference of values, so its noise goes by their size and not by its own.
    scale = max((magnitude(entry.array) for entry in answer.variables.values()), default=0)

    def table(title: str, constraints: dict[str, Priced]) -> list[str]:
        kept, remark = _first_few(constraints, shown)
        rows: list[Row] = []
        for name, priced in kept.items():
            if price := priced.shadow_price:
                only_binding = name in declared and name not in shown
                entries = _binding(name, price, priced.slack) if only_binding else None
                columns = [(price, None), (priced.slack, scale)]
                rows += entry_rows(name, columns, name in shown, entries)
        indented = [[f"  {row[0]}", *row[1:]] for row in rows]
        return (
            [*aligned([[title, f"shadow price{caveat}", "slack"], *indented]), *remark]
            if rows
            else []
        )

    constraints = answer.constraints.items()
    return [
        table("constraints", {name: c for name, c in constraints if name not in declared}),
        table("bounds that bind", {name: c for name, c in constraints if name in declared}),
    ]


def _binding(name: str, price: Labelled, slack: Labelled) -> Indices:
    """The product of price and slack is near zero, so the larger tells which one is not."""
    entrywise = not name.endswith(".psd")
    return np.flatnonzero(entrywise & (np.abs(price.array) > np.abs(slack.array)))


def _first_few(
    entries: dict[str, Entry], shown: Collection[str]
) -> tuple[dict[str, Entry], list[str]]:
    kept = {
        name: entry
        for position, (name, entry) in enumerate(entries.items())
        if position < _MOST_NAMES or name in shown
    }
    more = len(entries) - len(kept)
    return kept, [f"  {ELLIPSIS} and {more:,} more; --json lists them all"] if more else []
