import numpy as np
from scipy.sparse import csr_array

from convexdsl.sparse import from_parts


def test_a_matrix_from_parts_has_every_attribute_that_scipy_gives_one():
    dense = np.array([[0, 2.0, 0], [3, 0, 4]])
    built = csr_array(dense)
    parts = built.data, built.indices, built.indptr
    wrapped = from_parts(*parts, (2, 3))
    assert vars(wrapped).keys() == vars(csr_array(parts, shape=(2, 3))).keys()
    assert np.array_equal((wrapped.T @ wrapped).toarray(), dense.T @ dense)
