import pytest

import zoo


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("lru", "radii", (0.5, 0.6)),
        ("lru", "max_phase", 0.3),
        ("min_gru", "window", 2),
        ("qrnn", "window", 3),
    ],
)
def test_a_layers_own_option_reaches_it(name, option, value):
    layer = zoo.models.build(name, (5, 3), units=4, **{option: value}).get_layer("rnn_0")
    assert layer.get_config()[option] == pytest.approx(value)


def test_an_unknown_option_is_answered_with_the_known_ones():
    with pytest.raises(TypeError, match=r"slstm: there is no option head\. It takes heads, units"):
        zoo.models.slstm((5, 3), head=2)
