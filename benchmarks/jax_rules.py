"""Rules A2 and B1 in JAX, the peer that `speed.py` measures synenv against.

It does the same work as `synenv.train`: shuffled epochs, one update per presentation, quenching.
It is written for speed: one `jit`, a `scan` over epochs and presentations, an epoch's noise drawn
in one call, one Gaussian per cell for Rule A, seeds batched on either axis, and sums by matrix
product or fused.
"""

from functools import partial

import jax
import jax.numpy as jnp

BIAS_CELLS = 3


def with_bias(y):
    return jnp.concatenate([y, jnp.ones((BIAS_CELLS, *y.shape[1:]))])


@partial(
    jax.jit, static_argnames=("rule", "sizes", "seeds", "epochs", "unroll", "seeds_last", "dot")
)
def train(key, inputs, labels, constants, *, rule, sizes, seeds, epochs, unroll, seeds_last, dot):
    """Each layer's mean weights as [seed, cell, source], and each seed's sliding reward."""
    eta, lam, sigma0, alpha = constants
    shapes = [(n, m + BIAS_CELLS) for m, n in zip(sizes, sizes[1:], strict=False)]  # noqa: RUF007
    gains = [0.4 / m**0.5 for m in sizes[:-1]]
    axis = -1 if seeds_last else 0

    def batched(shape):
        return (*shape, seeds) if seeds_last else (seeds, *shape)

    def times(weights, pre):
        return weights @ pre if dot else (weights * pre).sum(1)

    def bracket(value, mean, reward):
        return eta * (reward * (value - mean) + lam * (1 - reward) * (-value - mean))

    def present(means, sigma, row, noises):
        y, memory = inputs[row], []
        for mu, gain, xi in zip(means, gains, noises, strict=True):
            pre = with_bias(y)
            if rule == "A":
                mean = gain * times(mu, pre)
                x = mean + gain * sigma * jnp.sqrt((pre * pre).sum()) * xi
                memory.append((x[:, None], mean[:, None], pre))
            else:
                w = mu + sigma * xi
                x = gain * times(w, pre)
                memory.append((w, mu, 1.0))
            y = jnp.tanh(x)
        reward = jnp.where((x[0] > 0) == labels[row], 1.0, -1.0)
        pairs = zip(means, memory, strict=True)
        return [mu + bracket(v, m, reward) * pre for mu, (v, m, pre) in pairs], reward

    present_all = jax.vmap(present, (axis, 0, 0, axis), (axis, 0))

    def epoch(carry, key):
        means, sliding = carry
        sigma = sigma0 * (1 - sliding) ** alpha
        order_key, *keys = jax.random.split(key, 1 + len(shapes))
        rows = jnp.argsort(jax.random.bits(order_key, (seeds, len(labels))), axis=1).T
        noises = [
            jax.random.normal(key, (len(labels), *batched(shape[:1] if rule == "A" else shape)))
            for key, shape in zip(keys, shapes, strict=True)
        ]
        means, rewards = jax.lax.scan(
            lambda means, drawn: present_all(means, sigma, *drawn),
            means,
            (rows, noises),
            unroll=unroll,
        )
        return (means, 0.99 * sliding + 0.01 * rewards.mean(0)), None

    key, *keys = jax.random.split(key, 1 + len(shapes))
    means = [0.1 * jax.random.normal(k, batched(s)) for k, s in zip(keys, shapes, strict=True)]
    (means, sliding), _ = jax.lax.scan(
        epoch, (means, jnp.zeros(seeds)), jax.random.split(key, epochs)
    )
    return [jnp.moveaxis(mu, axis, 0) for mu in means], sliding
