"""A logarithm that vectorises. XLA calls the C library's once for each number, which holds up the whole loop."""

import jax
import jax.numpy as jnp
import numpy as np

from ivformula.model.arrays import Array

_ROOT_HALF = int(np.float64(np.sqrt(0.5)).view(np.int64))
_FRACTION_BITS = 52
_SERIES = 2 / np.arange(21.0, 0, -2)  # of 2 atanh(s) / s in s^2, which reaches double precision for |s| < 0.172


@jax.custom_jvp
def log(value: Array) -> Array:
    """Writes a double as 2^e m, with m within a factor of root 2 from 1; then log m = 2 atanh((m - 1) / (m + 1))."""
    bits = jax.lax.bitcast_convert_type(value, jnp.int64)
    exponent = (bits - _ROOT_HALF) >> _FRACTION_BITS
    near_one = jax.lax.bitcast_convert_type(bits - (exponent << _FRACTION_BITS), jnp.float64)
    s = (near_one - 1) / (near_one + 1)
    series, square = _SERIES[0], s * s
    for coefficient in _SERIES[1:]:
        series = series * square + coefficient
    found = jnp.where(value < np.inf, exponent * np.log(2) + s * series, value)
    return jnp.where(value > 0, found, jnp.where(value == 0, -np.inf, np.nan))


log.defjvp(lambda primals, tangents: (log(*primals), tangents[0] / primals[0]))
