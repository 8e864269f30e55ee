"""Candidate lists of the compiled searches.

A list is a pair of arrays, `keys` and `indices`, and a length. A key is the squared distance in a
Euclidean search, and the distance otherwise.
"""

import numpy as np

from discerna.numerics.compilation import compile_kernel

UNBOUNDED = float(np.finfo(float).max)
"""A bound that accepts every finite key, but not the infinite keys of padding."""
RETRY = -1
"""The length of a list whose capacity was too small for its ties, or whose bound was too tight."""

# Above this length, a plain insertion sort could take quadratic time.
_MAX_INSERTION_SORT_LENGTH = 512


@compile_kernel()
def allocate_workspace(capacity: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocate the scratch arrays of `sort_and_truncate`."""
    return np.empty(capacity), np.empty((3, 2 * capacity + 2), dtype=np.int32)


@compile_kernel(error_model="numpy")
def sort_and_truncate(
    keys: np.ndarray,
    indices: np.ndarray,
    length: int,
    k: int,
    tie_factor: float,
    zero_tolerance: float,
    workspace: tuple[np.ndarray, np.ndarray],
) -> tuple[int, float]:
    """Sort a list in place, and keep its `k` smallest keys and their ties.

    Return the new length, and the largest key that can still enter the list. A bucket sort first puts
    the keys nearly in order, without a branch that the CPU could mispredict.
    """
    key_buffer, integer_buffers = workspace
    index_buffer, buckets, bucket_starts = integer_buffers[0], integer_buffers[1], integer_buffers[2]
    min_key, max_key = UNBOUNDED, 0.0
    for i in range(length):
        min_key, max_key = min(min_key, keys[i]), max(max_key, keys[i])
    if max_key > min_key + 1e-300:
        n_buckets, scale = 2 * length, 1 / (max_key - min_key)
        for i in range(n_buckets + 2):
            bucket_starts[i] = 0
        for i in range(length):
            # Distant neighbors outnumber close ones. Squaring distributes them more evenly over the buckets.
            bucket = np.uint32(((keys[i] - min_key) * scale) ** 2 * n_buckets)
            key_buffer[i], index_buffer[i], buckets[i] = keys[i], indices[i], bucket
            bucket_starts[bucket + np.uint32(1)] += 1
        cumulative_count = 0
        for i in range(n_buckets + 1):
            cumulative_count += bucket_starts[i]
            bucket_starts[i] = cumulative_count
        for i in range(length):
            bucket = np.uint32(buckets[i])
            position = np.uint32(bucket_starts[bucket])
            bucket_starts[bucket] += 1
            keys[position], indices[position] = key_buffer[i], index_buffer[i]
        _run_shell_sort(keys, indices, length)
    if length < k:
        return length, UNBOUNDED
    bound = max(keys[k - 1] * tie_factor, zero_tolerance)
    new_length = k
    while new_length < length and keys[new_length] <= bound:
        new_length += 1
    return new_length, bound


@compile_kernel(inline="always")
def _run_shell_sort(keys: np.ndarray, indices: np.ndarray, length: int) -> None:
    """Sort a nearly sorted list. A short list gets only the last pass, which is an insertion sort."""
    stride = 1
    while length > _MAX_INSERTION_SORT_LENGTH and stride < length // 9:
        stride = 3 * stride + 1
    while stride:
        for i in range(stride, length):
            key = keys[np.uint64(i)]
            if key < keys[np.uint64(i - stride)]:
                index, j = indices[i], i
                while j >= stride and keys[j - stride] > key:
                    keys[j], indices[j] = keys[j - stride], indices[j - stride]
                    j -= stride
                keys[j], indices[j] = key, index
        stride //= 3


@compile_kernel(inline="always")
def is_nearly_full(length: int, k: int, capacity: int) -> bool:
    """Return whether ties leave so little capacity in a truncated list that it would be sorted too often."""
    return length > capacity - (capacity - k) // 4


@compile_kernel()
def finalize_list(keys: np.ndarray, indices: np.ndarray, length: int, is_squared: bool) -> None:
    """Convert the keys of a sorted list to distances in place, and pad it as `NeighborLists` requires."""
    if is_squared:
        for i in range(length):
            keys[i] = np.sqrt(keys[i])
    for i in range(max(length, 0), len(keys)):
        keys[np.uint64(i)], indices[np.uint64(i)] = np.inf, 0
