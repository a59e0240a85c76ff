"""`rng.random()` without a call, which would cost the loop all its floating-point registers.

This steps NumPy's own PCG64 state in place, so NumPy's other samplers go on from it. Without it,
control runs at 0.89x.
"""

import ctypes
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir as llvm

from mcframework.engine.compiler.kinds import Value
from mcframework.engine.compiler.runtime.draws import Draws

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_WORD, _WIDE = llvm.IntType(64), llvm.IntType(128)


def emit_uniform(lower: Any, values: Sequence[Value]) -> Value:
    """The next double from the state at the address `values[1]`."""
    builder = lower.builder
    words = builder.inttoptr(values[1], _WORD.as_pointer())
    slots = [builder.gep(words, [_WORD(i ^ _low_word())]) for i in range(4)]
    halves = [builder.zext(builder.load(slot), _WIDE) for slot in slots]
    state, increment = (
        builder.or_(halves[i], builder.shl(halves[i + 1], _WIDE(64))) for i in (0, 2)
    )
    state = builder.add(builder.mul(state, _WIDE(_MULTIPLIER)), increment)
    low, high = builder.trunc(state, _WORD), builder.trunc(builder.lshr(state, _WIDE(64)), _WORD)
    builder.store(low, slots[0])
    builder.store(high, slots[1])
    folded, turn = builder.xor(high, low), builder.lshr(high, _WORD(58))
    bits = builder.lshr(lower.call_c("llvm.fshr.i64", _WORD, [folded, folded, turn]), _WORD(11))
    return builder.fmul(builder.sitofp(bits, llvm.DoubleType()), llvm.DoubleType()(2.0**-53))


@functools.cache
def _low_word() -> int:
    """Which word of a 128-bit number comes first depends on the compiler that built NumPy."""
    generator: Any = np.random.PCG64(0)
    words = (ctypes.c_uint64 * 4).from_address(Draws(np.random.Generator(generator)).state)
    state, increment = generator.state["state"].values()
    generator.random_raw()
    first = [*words].index((state * _MULTIPLIER + increment) % 2**64)
    if words[2 ^ first] != increment % 2**64:
        raise RuntimeError("NumPy's generator is not laid out as expected.")
    return first
