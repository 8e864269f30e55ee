"""Overlapping the stages of reading a file."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

_THREAD_COUNT = 2
# The number of results that may be computed ahead of the consumer, which bounds the memory use.
_PREFETCH_COUNT = 3


def map_with_prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` for each item in order, computing the next few results in threads."""
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        yield from executor.map(function, items, buffersize=_PREFETCH_COUNT)
