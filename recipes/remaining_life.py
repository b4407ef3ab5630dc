"""How many cycles has an engine left? A Regressor with intervals, on NASA's simulated turbofans."""

import common
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import zoo
from zoo.evaluation.verdicts import compare

WINDOW = 30
CAP = 125  # cycles: until then an engine shows no wear, so no model can tell more


def windows_of(table: pd.DataFrame, sensors: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Every window of every engine, and the row on which each ends."""
    capped = table.assign(remaining=table["remaining"].clip(upper=CAP))
    x, _ = zoo.windows(capped, WINDOW, 0, target="remaining", id="engine", features=sensors)
    return x, capped[capped["cycle"] >= WINDOW]


def three_features(x: np.ndarray) -> np.ndarray:
    """Each sensor's mean, last value and slope."""
    from_middle = np.arange(WINDOW) - (WINDOW - 1) / 2
    return np.hstack([x.mean(1), x[:, -1], from_middle @ x])


def main(run: common.Run) -> None:
    training, test = zoo.datasets.cmapss()
    sensors = [name for name in training.filter(like="sensor") if training[name].nunique() > 2]
    if run.args.validate:  # for tuning, which must not see the test engines
        is_held = training["engine"] % 4 == 0
        training, test = training[~is_held], training[is_held]
    x, known = windows_of(training, sensors)
    if run.args.quick:
        x, known = x[:: 2 * WINDOW], known.iloc[:: 2 * WINDOW]
    x_test, asked = windows_of(test, sensors)
    if not run.args.validate:  # the benchmark asks about each engine's last window
        is_last = ~asked["engine"].duplicated(keep="last").to_numpy()
        x_test, asked = x_test[is_last], asked[is_last]
    y, truth = known["remaining"].to_numpy(), asked["remaining"].to_numpy()

    boosting = HistGradientBoostingRegressor(max_iter=5 if run.args.quick else 100, random_state=0)
    guesses = {
        "naive": np.full(len(truth), y.mean()),
        "boosting": boosting.fit(three_features(x), y).predict(three_features(x_test)),
    }
    models = {"best": "auto"} if run.args.quick else {"dense": "dense", "best": "auto"}
    for name, model in models.items():
        # An engine's windows overlap, so whole engines are held out.
        task = run.fit_task(name, zoo.Regressor(model), x, y, groups=known["engine"])
        found = {part: x.clip(0, CAP) for part, x in task.predict_intervals(x_test).items()}
        guesses[name] = found["value"]
        inside = (found["lower_80"] <= truth) & (truth <= found["upper_80"])
        run.score(name, coverage_80=inside.mean())
    squares = {name: (guess.clip(0, CAP) - truth) ** 2 for name, guess in guesses.items()}
    rmse = {name: np.sqrt(errors.mean()) for name, errors in squares.items()}
    for name, value in rmse.items():
        run.score(name, rmse=value)

    order, axes = np.argsort(truth), run.plot("remaining_life")
    places = np.arange(len(order))
    axes.vlines(places, found["lower_80"][order], found["upper_80"][order], alpha=0.4, label="80%")
    axes.plot(places, found["value"][order], ".", label="predicted")
    axes.plot(places, truth[order], "k", label="true")
    axes.set(xlabel="test windows, by remaining life", ylabel="cycles left")
    axes.legend()
    verb = compare(squares["best"], squares["boosting"], asked["engine"].nunique()).verb
    run.finish(
        task,
        f"The Regressor {verb} gradient boosting on three features a sensor: RMSE "
        f"{rmse['best']:.1f} against {rmse['boosting']:.1f} cycles.",
    )


if __name__ == "__main__":
    about = "score on a quarter of the training engines, and leave the test engines unseen"
    common.launch(main, __doc__, validate={"action": "store_true", "help": about})
