"""A Program's class. One without sets is classed without loading the atoms."""

from convexdsl.program import Program


def problem_class(program: Program) -> str:
    """LP, QP or SOCP, or those of SDP, EXP and POW that apply; with MI before it for integers."""
    name = ""
    if program.sets:
        from convexdsl.lowering.conic import class_of_sets

        name = class_of_sets(program)
    name = name or ("QP" if program.quadratic.nnz else "LP")
    return f"MI{name}" if program.integer is not None and program.integer.any() else name


def widest_class(names: list[str]) -> str:
    """Of a continuous program that is the sum of some of these classes."""
    beyond = [cone for cone in ("SDP", "EXP", "POW") if any(cone in name for name in names)]
    return "+".join(beyond) or next((name for name in ("SOCP", "QP") if name in names), "LP")
