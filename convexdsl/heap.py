"""Fresh memory costs a tenth as much in huge pages, which NumPy requests for large arrays only."""

import numpy as np

_RESERVED_BYTES = 24 << 20


def prefer_huge_pages() -> None:
    """Freeing the first of these blocks makes glibc take the second from this thread's heap. It
    stays there, untouched and marked for huge pages, and smaller arrays are cut from it."""
    for _ in range(2):
        np.empty(_RESERVED_BYTES, np.uint8)
