"""Most of these leave the network out, which makes a fit take a tenth of a second."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import zoo
from zoo.datasets import FAULTS, machine, with_fault


def linear(frame, alarm_rate=1e-4, season=None, **columns):
    return zoo.Detector(alarm_rate, season=season, units=0).fit(frame, **columns)


def wave(steps, period=50, noise=0.04, seed=0):
    noises = np.random.default_rng(seed).normal(0, noise, steps)
    return np.sin(2 * np.pi * np.arange(steps) / period) + noises


@pytest.fixture(scope="module")
def readings():
    return machine(4000, 2, season=37, seed=11)


@pytest.fixture(scope="module")
def detector(readings):
    return linear(readings[:2500])


@pytest.mark.parametrize(
    ("rows", "channels", "season", "seed", "dirty"),
    [(1500, 2, 31, 21, False), (2500, 5, 90, 22, True), (2200, 8, 55, 23, True)],
)
def test_every_kind_of_fault_is_found_and_blamed(rows, channels, season, seed, dirty):
    table = machine(rows + 1500, channels, season=season, noise=0.03, seed=seed)
    past, later = table[:rows], table[rows:].reset_index(drop=True)
    for index, kind in enumerate(FAULTS):
        later = with_fault(later, kind, "sensor_1", 300 * (index + 1))
        if dirty:
            past = with_fault(past, kind, "sensor_1", 450 * (index + 1))
    if dirty:
        gaps = np.random.default_rng(seed).random(past.shape) < 0.01
        past = past.mask(gaps & (past.columns != "time"))
    found = linear(past).predict(later)
    alarms = found[found["alarm"]]
    firsts = alarms.groupby(alarms.index // 300).head(1)
    assert (firsts.index // 300).tolist() == [1, 2, 3, 4] and firsts.index[0] == 300
    assert (firsts.index % 300 < 40).all() and (alarms.index % 300 < 80).all()
    assert (firsts["channel"][:3] == "sensor_1").all()
    assert firsts["value"].iloc[0] == later["sensor_1"][300]
    assert firsts["expected"].iloc[0] == pytest.approx(table["sensor_1"][rows + 300], rel=0.05)


def healthy(kind, steps):
    rng = np.random.default_rng(31)
    return {
        "machine": lambda: machine(steps, 3, season=75, seed=31).iloc[:, 1:].to_numpy(),
        "walk": lambda: rng.normal(size=(steps, 2)).cumsum(axis=0),
        "heavy": lambda: wave(steps, noise=0) + 0.05 * rng.standard_t(5, steps),
        "drift": lambda: wave(steps, 17.3) + np.arange(steps).clip(3000) * 3e-4,
        "rounded": lambda: wave(steps, 140).round(1),
        "counts": lambda: rng.poisson(3, steps) * 1.0,
        "gaps": lambda: np.where(
            lfilter(np.ones(9), 1, rng.random(steps) < 0.01), np.nan, wave(steps)
        ),
    }[kind]()


@pytest.mark.parametrize("kind", ["machine", "walk", "heavy", "drift", "rounded", "counts", "gaps"])
def test_false_alarms_stay_within_twice_the_rate(kind):
    rate, values = 1e-4, healthy(kind, 33_000)
    found = linear(values[:3000], rate).predict(values[3000:])
    assert found["alarm"].mean() <= 2 * rate
    assert (found["alarm"] == (found["score"] > 1)).all()


def test_a_higher_rate_gives_more_alarms():
    values = wave(9000, seed=3)
    assert 0.001 < linear(values[:3000], 0.01).predict(values[3000:])["alarm"].mean() < 0.02


def test_fault_after_fault_does_not_dull_it():
    table = machine(8000, 3, season=44, noise=0.04, seed=8)
    later, starts = table[2000:].reset_index(drop=True), range(200, 5900, 211)
    for index, start in enumerate(starts):
        later = with_fault(later, FAULTS[index % 4], "sensor_1", start)
    alarms = linear(table[:2000], season=44).predict(later)["alarm"]
    assert np.mean([alarms[start : start + 40].any() for start in starts]) > 0.9


def test_a_sharp_season_is_foreseen():
    values = np.sign(wave(3000, 70, noise=0) + 1e-9) + wave(3000, 1, seed=4)
    detector = linear(values[:1400])
    assert (detector.season_, detector.warm_up_) == (70, 103)
    later = values[1400:].copy()
    later[700:735] -= 2  # the machine fails to switch on
    assert np.flatnonzero(detector.predict(later)["alarm"])[0] == 700
    assert linear(values[:1400], season=1).season_ == 1


def test_a_score_depends_on_the_past_alone(detector, readings):
    whole = detector.predict(readings)
    pd.testing.assert_frame_equal(detector.predict(readings[:700]), whole[:700])
    assert not whole["score"][: detector.warm_up_].any()


def test_rows_keep_their_order_and_index(detector, readings):
    shuffled = readings.sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(
        detector.predict(shuffled), detector.predict(readings).loc[shuffled.index]
    )
    indexed = detector.predict(readings.set_index("time"))
    assert indexed.equals(detector.predict(readings))


def test_an_absent_row_is_a_missing_reading(detector, readings):
    blank = readings.copy()
    blank.iloc[500:510, 1:] = np.nan
    expected = detector.predict(blank).drop(range(500, 510))
    pd.testing.assert_frame_equal(detector.predict(readings.drop(range(500, 510))), expected)


def test_jittery_and_repeated_stamps_are_steps(detector, readings):
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(5, size=len(readings)), "s")
    found = detector.predict(readings.assign(time=readings["time"] + jitter))
    np.testing.assert_array_equal(found["score"], detector.predict(readings)["score"])
    assert len(detector.predict(pd.concat([readings, readings[-1:]]))) == len(readings) + 1


def test_machines_of_different_sizes_share_a_detector():
    def fleet(first):
        sizes = {"small": 1, "large": 20}
        parts = [
            pd.DataFrame({"unit": unit, "t": np.arange(2000), "flow": size * wave(2000, seed=seed)})
            for seed, (unit, size) in enumerate(sizes.items(), first)
        ]
        return pd.concat(parts, ignore_index=True)

    detector, later = linear(fleet(0), target="flow", time="t", id="unit"), fleet(2)
    later.loc[[1500, 3500], "flow"] += [0.7, 14]
    found = detector.predict(later)
    assert found.loc[found["alarm"], ["unit", "t"]].to_numpy().tolist() == [
        ["small", 1500],
        ["large", 1500],
    ]


def test_codes_constants_and_large_offsets():
    table = pd.DataFrame({"level": 1e9 + wave(2000), "valve": 1.0})
    later = table[1000:].reset_index(drop=True)
    later.loc[200, "level"] += 0.6
    later.loc[500, "valve"] = 0
    later.loc[800, "level"] = -999
    found = linear(table[:1000]).predict(later)
    assert found["channel"][found["alarm"]].to_dict() == {200: "level", 500: "valve", 800: "level"}
    assert not linear(table[:1000], missing=-999).predict(later)["alarm"][800]


@pytest.mark.parametrize(
    ("use", "complaint"),
    [
        (lambda d, t: linear(t, 0), "alarm_rate"),
        (lambda d, t: linear(t, season=10**5), "season"),
        (lambda d, t: zoo.Detector(units=-1).fit(t), "units"),
        (lambda d, t: linear(t[:60]), "more rows"),
        (lambda d, t: linear(t, target="nothing"), "not a column"),
        (lambda d, t: linear(np.ones((9, 300)) / 2), "256 channels"),
        (lambda d, t: linear(t.assign(slow=t["sensor_0"][::9])), "in a row"),
        (lambda d, t: d.predict(t.drop(columns="sensor_1")), "sensor_1"),
        (lambda d, t: d.predict(t[::5]), "5 times as far"),
        (lambda d, t: d.predict(t[:0]), "no rows"),
        (lambda d, t: d.fit(t, target="sensor_0", warm_start=True), "fitted channels"),
    ],
)
def test_bad_input_is_named(use, complaint, detector, readings):
    with pytest.raises(ValueError, match=complaint):
        use(detector, readings)
