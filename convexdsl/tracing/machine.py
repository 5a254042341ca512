"""Runs a tape's instructions, each of which reads two cells and writes one."""

from typing import Any

import cython
from cython.cimports.libc.math import NAN, isfinite

Code: Any = cython.typedef(cython.const[cython.int][:, ::1])
Cells: Any = cython.typedef(cython.double[::1])

ADD, SUBTRACT, MULTIPLY, DIVIDE, LEAST, GREATEST, BELOW, AT_MOST, EQUAL, UNEQUAL, GUARD = range(11)


def run(code: Code, cells: Cells) -> bool:
    """Rows are (operation, result, left, right). False if a guard fails or a result is not finite.

    Truth is 1 and falsehood 0. A guard demands that its two cells be equal.
    """
    k: cython.Py_ssize_t
    size: cython.size_t = cells.shape[0]
    if code.shape[1] != 4:
        raise ValueError("an instruction has four parts")
    for k in range(code.shape[0]):
        operation: cython.int = code[k, 0]
        target: cython.size_t = code[k, 1]
        left: cython.size_t = code[k, 2]
        right: cython.size_t = code[k, 3]
        if target >= size or left >= size or right >= size:
            raise ValueError("an instruction names a cell that does not exist")
        result: cython.double = _result(operation, cells[left], cells[right])
        if not isfinite(result):
            return False
        cells[target] = result
    return True


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _result(operation: cython.int, a: cython.double, b: cython.double) -> cython.double:
    """The cases are in the order of the operations' names above."""
    if operation == 0:
        return a + b
    elif operation == 1:
        return a - b
    elif operation == 2:
        return a * b
    elif operation == 3:
        return a / b
    elif operation == 4:
        return min(a, b)
    elif operation == 5:
        return max(a, b)
    elif operation == 6:
        return a < b
    elif operation == 7:
        return a <= b
    elif operation == 8:
        return a == b
    elif operation == 9:
        return a != b
    return 0.0 if a == b else NAN
