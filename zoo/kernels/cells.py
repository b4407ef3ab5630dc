"""One step of each cell, forward and backward, on one vector of units.

Arguments are addresses. `zx` and `zh` hold the input's and the state's products, `n` floats a
gate, in Keras's order. `kept` holds what the backward step needs, `p` floats a slot; slot 0 is
the previous `h`, which the loop stores. A backward step leaves in `dh` only what bypasses the
recurrent product. Gates must be stored in rising order: see `backward_row`.
"""

from .machine import inline, kernel
from .vectors import LANES, load, padded, sigmoid, store, tanh

SIMPLE_RNN, LSTM, GRU, QRNN = range(4)
GATES = (1, 4, 3, 3)
SLOTS = (2, 6, 5, 5)


@inline
def _simple_rnn(zx: int, zh: int, h: int, kept: int, p: int) -> None:
    new = tanh(load(zx) + load(zh))
    store(h, new)
    store(kept + p, new)


@inline
def _simple_rnn_backward(dz: int, dh: int, kept: int, p: int) -> None:
    new = load(kept + p)
    store(dz, load(dh) * (1 - new * new))
    store(dh, 0)


@inline
def _lstm(zx: int, zh: int, n: int, h: int, c: int, kept: int, p: int) -> None:
    i = sigmoid(load(zx) + load(zh))
    f = sigmoid(load(zx + n) + load(zh + n))
    g = tanh(load(zx + 2 * n) + load(zh + 2 * n))
    o = sigmoid(load(zx + 3 * n) + load(zh + 3 * n))
    old = load(c)
    new = f * old + i * g
    store(c, new)
    store(h, o * tanh(new))
    store(kept + p, old)
    store(kept + 2 * p, i)
    store(kept + 3 * p, f)
    store(kept + 4 * p, g)
    store(kept + 5 * p, o)


@inline
def _lstm_backward(dz: int, n: int, dh: int, dc: int, kept: int, p: int) -> None:
    old, i, f = load(kept + p), load(kept + 2 * p), load(kept + 3 * p)
    g, o = load(kept + 4 * p), load(kept + 5 * p)
    squashed, d_out = tanh(f * old + i * g), load(dh)
    d_new = load(dc) + d_out * o * (1 - squashed * squashed)
    store(dz, d_new * g * i * (1 - i))
    store(dz + n, d_new * old * f * (1 - f))
    store(dz + 2 * n, d_new * i * (1 - g * g))
    store(dz + 3 * n, d_out * squashed * o * (1 - o))
    store(dc, d_new * f)
    store(dh, 0)


@inline
def _gru(zx: int, zh: int, n: int, h: int, kept: int, p: int) -> None:
    z = sigmoid(load(zx) + load(zh))
    r = sigmoid(load(zx + n) + load(zh + n))
    recalled = load(zh + 2 * n)
    g = tanh(load(zx + 2 * n) + r * recalled)
    store(h, z * load(h) + (1 - z) * g)
    store(kept + p, z)
    store(kept + 2 * p, r)
    store(kept + 3 * p, recalled)
    store(kept + 4 * p, g)


@inline
def _gru_backward(dzx: int, dzh: int, n: int, dh: int, kept: int, p: int) -> None:
    old, z, r = load(kept), load(kept + p), load(kept + 2 * p)
    recalled, g, d_out = load(kept + 3 * p), load(kept + 4 * p), load(dh)
    d_g = d_out * (1 - z) * (1 - g * g)
    d_z, d_r = d_out * (old - g) * z * (1 - z), d_g * recalled * r * (1 - r)
    store(dzx, d_z)
    store(dzx + n, d_r)
    store(dzx + 2 * n, d_g)
    store(dzh, d_z)
    store(dzh + n, d_r)
    store(dzh + 2 * n, d_g * r)
    store(dh, d_out * z)


@inline
def _qrnn(zx: int, n: int, h: int, c: int, kept: int, p: int) -> None:
    g, f, o = tanh(load(zx)), sigmoid(load(zx + n)), sigmoid(load(zx + 2 * n))
    old = load(c)
    new = f * old + (1 - f) * g
    store(c, new)
    store(h, o * new)
    store(kept + p, old)
    store(kept + 2 * p, g)
    store(kept + 3 * p, f)
    store(kept + 4 * p, o)


@inline
def _qrnn_backward(dz: int, n: int, dh: int, dc: int, kept: int, p: int) -> None:
    old, g, f, o = load(kept + p), load(kept + 2 * p), load(kept + 3 * p), load(kept + 4 * p)
    d_out = load(dh)
    d_new = load(dc) + d_out * o
    store(dz, d_new * (1 - f) * (1 - g * g))
    store(dz + n, d_new * (old - g) * f * (1 - f))
    store(dz + 2 * n, d_out * (f * old + (1 - f) * g) * o * (1 - o))
    store(dc, d_new * f)
    store(dh, 0)


@kernel
def forward_row(cell: int, zx: int, zh: int, n: int, h: int, c: int, kept: int) -> None:
    """Advance one sequence by one step."""
    p = padded(n)
    for j in range(0, p, LANES):
        store(kept + j, load(h + j))
        if cell == LSTM:
            _lstm(zx + j, zh + j, n, h + j, c + j, kept + j, p)
        elif cell == GRU:
            _gru(zx + j, zh + j, n, h + j, kept + j, p)
        elif cell == QRNN:
            _qrnn(zx + j, n, h + j, c + j, kept + j, p)
        else:
            _simple_rnn(zx + j, zh + j, h + j, kept + j, p)


@kernel
def backward_row(cell: int, dzx: int, dzh: int, n: int, dh: int, dc: int, kept: int) -> None:
    """Take one sequence's gradient back by one step.

    Gates lie side by side with no padding, so that no product is spent on it. A gate's last
    vector therefore spills into the next gate; going from last to first overwrites the spill.
    """
    p = padded(n)
    for j in range(p - LANES, -1, -LANES):
        if cell == LSTM:
            _lstm_backward(dzx + j, n, dh + j, dc + j, kept + j, p)
        elif cell == GRU:
            _gru_backward(dzx + j, dzh + j, n, dh + j, kept + j, p)
        elif cell == QRNN:
            _qrnn_backward(dzx + j, n, dh + j, dc + j, kept + j, p)
        else:
            _simple_rnn_backward(dzx + j, dh + j, kept + j, p)
