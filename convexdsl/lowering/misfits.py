"""Warnings about data that a model accepts, but that may not be what its text expects."""

from contextlib import suppress

import numpy as np

from convexdsl.errors import ModelError
from convexdsl.lowering.axes import show_label
from convexdsl.lowering.indexing import nearest_label
from convexdsl.lowering.joins import ABSENT
from convexdsl.lowering.values import Values


def data_warnings(values: Values) -> list[str]:
    empty = values.empty_tables() if values.model.tables else []
    warnings = [f"the table {table} has no rows" for table in empty]
    for label, members in values.model.compared_labels:
        with suppress(ModelError):  # a set that the solve did not need may lack its data
            axis = values.axis(members)
            if axis.find(np.array([label]))[0] == ABSENT and (hint := nearest_label(label, axis)):
                place = f"a condition tests for {show_label(label)}"
                warnings.append(f"{place}, which is not in {members.name}: {hint}")
    return warnings
