"""Moreau's conditions settle the split of v, and differences give its derivative."""

import numpy as np
import pytest

from convexdsl_ipm.cones.exponential_pairs import ExponentialPairs

COUNT = 300


def split(v, terms):
    pairs, s, z = ExponentialPairs(0, terms), v.ravel().copy(), np.zeros(v.size)
    pairs.separate(s, z)
    pairs.linearise(s, z, 1e-14)
    return s.reshape(-1, 3), z.reshape(-1, 3)


def is_inside(x, y, height):
    with np.errstate(all="ignore"):
        return np.where(y > 0, y * np.log(height / y) >= x - 1e-9, (x <= 0) & (height >= 0))


@pytest.mark.parametrize("seed", range(3))
def test_the_parts_are_complementary_and_the_scaling_is_their_derivative(seed):
    rng, terms = np.random.default_rng(seed), np.zeros((COUNT, 18))
    v = rng.normal(size=(COUNT, 3))
    v[:, :2] += 0.1 * np.sign(v[:, :2])  # so that no slope is beyond what is followed
    s, z = split(v, terms)
    assert s - z == pytest.approx(v, abs=1e-9)
    assert (s * z).sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert is_inside(*s.T).all() and is_inside(z[:, 0] - z[:, 1], -z[:, 0], z[:, 2]).all()

    # ds + H dz = 0 and ds - dz = dv give dz = -(I + H)⁻¹dv.
    axes, change = terms[:, :9].reshape(-1, 3, 3), 1e-7 * rng.normal(size=v.shape)
    eigenvalues = (axes**2).sum(axis=2)
    along = np.einsum("kij,kj->ki", axes, change) / (eigenvalues * (1 + eigenvalues))
    found = split(v + change, np.zeros_like(terms))[1] - z
    assert found == pytest.approx(-np.einsum("ki,kij->kj", along, axes), abs=1e-10)
