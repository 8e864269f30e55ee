"""Bit operations for compiled loops that iterate over the set bits of a mask."""

from typing import Any

from numba import boolean
from numba.extending import intrinsic


def _define_trailing_zeros(typing_context: Any, integer_type: Any) -> tuple[Any, Any]:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_zero_undefined = context.get_constant(boolean, False)
        return builder.cttz(arguments[0], is_zero_undefined)

    return integer_type(integer_type), generate_code


count_trailing_zeros: Any = intrinsic(_define_trailing_zeros)
"""Return the index of the lowest set bit of an integer, in one CPU instruction."""
