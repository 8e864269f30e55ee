"""Thread-safe caching of values that are computed from an object."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Self, overload


class Cache:
    """Base class of objects that cache derived values, so that concurrent threads compute each once."""

    def __init__(self) -> None:
        self._cached_values: dict[Hashable, Any] = {}
        # Reentrant, since one cached value is often computed from another.
        self._lock = threading.RLock()

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, calling `compute` on first use."""
        with self._lock:
            if key not in self._cached_values:
                self._cached_values[key] = compute()
            return self._cached_values[key]

    def clear_cache(self) -> None:
        """Release the cached values, and recursively those of cached `Cache` objects.

        Cached views refer back to their parent. Without this call, the reference cycle holds large
        arrays until the garbage collector runs.
        """
        cached_values, self._cached_values = self._cached_values, {}
        for value in cached_values.values():
            items = value if isinstance(value, tuple) else (value,)
            for item in items:
                if isinstance(item, Cache):
                    item.clear_cache()


class locked_cached_property[T]:
    """Decorator of a `Cache` property that is computed once, under the instance's lock.

    `functools.cached_property` takes no lock, so concurrent threads would repeat the computation.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...

    @overload
    def __get__(self, instance: Cache, owner: type) -> T: ...

    def __get__(self, instance: Cache | None, owner: type) -> Self | T:
        if instance is None:
            return self
        return instance.get_or_compute(self._compute, lambda: self._compute(instance))
