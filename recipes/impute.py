"""Fill gaps in hourly sensor readings, from both sides and from the other columns."""

import common
import numpy as np
import pandas as pd

import zoo
from zoo.evaluation.verdicts import compare

WINDOW = 96  # hours; each has one hidden block in each column
LONGEST_GAP = 24
CLEARANCE = 6  # hours between a block and the ends of its window
STRIDE = 6  # hours between windows
TILINGS = WINDOW // STRIDE
UNITS = {"dense": 0, "best": zoo.Imputer().units}
QUICK_HOURS = 2000
SCALE_SHARE = 7 / 8  # of the training hours give the unit of error: to mid-2013 in Beijing


def split(data: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table to learn from, and the later one to test on."""
    if data == "etth1":
        table = zoo.datasets.etth1()
        return table[:"2017-10"], table["2017-11":]
    table = zoo.datasets.beijing_pm25()[["pm2.5", "DEWP", "TEMP", "PRES", "Iws"]]
    return table[:"2013"], table["2014":]


def tilings(hours: int, columns: int) -> list[np.ndarray]:
    """A block of 1 to 24 hours in each column of each window. The windows overlap, so they are
    dealt into sets that do not, and each set is hidden in a copy of the table of its own."""
    rng = np.random.default_rng(1)
    windows = (hours - WINDOW) // STRIDE + 1
    lengths = rng.integers(1, LONGEST_GAP + 1, (windows, 1, columns))
    steps = np.arange(WINDOW)[:, None] - rng.integers(CLEARANCE, WINDOW - CLEARANCE - lengths)
    blocks = (steps >= 0) & (steps < lengths)
    masks = []
    for first in range(TILINGS):
        tiled = blocks[first::TILINGS].reshape(-1, columns)
        before = first * STRIDE
        masks.append(np.pad(tiled, [(before, hours - before - len(tiled)), (0, 0)]))
    return masks


def main(run: common.Run) -> None:
    past, test = split(run.args.data)
    spread = past[: round(SCALE_SHARE * len(past))].std()
    hidden = [mask & test.notna() for mask in tilings(*test.shape)]
    shown = [test.mask(mask) for mask in hidden]
    filled = {
        "naive": [table.ffill().bfill() for table in shown],
        "linear": [table.interpolate(limit_direction="both") for table in shown],
    }
    for model, units in UNITS.items():
        imputer = zoo.Imputer(gap=LONGEST_GAP, units=units)
        run.fit_task(model, imputer, past.tail(QUICK_HOURS) if run.args.quick else past)
        filled[model] = [imputer.predict(table) for table in shown[: 1 if run.args.quick else None]]

    errors, totals = {}, {}
    for model, tables in filled.items():
        each = [(t[test.columns] - test).where(m) for t, m in zip(tables, hidden, strict=False)]
        errors[model] = pd.concat(each).abs() / spread
        totals[model] = errors[model].mean().mean()
        run.score(model, scaled_mae=totals[model], **errors[model].mean() * spread)
    for level in imputer.levels:
        inside = []
        for table, mask in zip(filled["best"], hidden, strict=False):
            lower, upper = (table.filter(like=f"_{end}_{level}") for end in ("lower", "upper"))
            inside.append(
                ((test >= lower.to_numpy()) & (test <= upper.to_numpy())).to_numpy()[mask]
            )
        run.score("best", **{f"cover_{level}": np.concatenate(inside).mean()})

    hours = slice(WINDOW, 3 * WINDOW)
    for column, axes in zip(test, run.plot("gaps", test.shape[1], size=(9, 10)), strict=True):
        axes.plot(test[column][hours], "k", label="truth")
        for model in ("linear", "best"):
            axes.plot(filled[model][0][column].where(hidden[0][column])[hours], ".", label=model)
        bounds = (filled["best"][0][f"{column}_{end}_80"][hours] for end in ("lower", "upper"))
        axes.fill_between(test.index[hours], *bounds, color="tab:orange", alpha=0.2)
        axes.set(ylabel=column)
    axes.legend()
    ours, theirs = (
        errors[model][: len(errors["best"])].stack().dropna() for model in ("best", "linear")
    )
    verb = compare(ours, theirs, independent=len(test) / LONGEST_GAP).verb
    run.finish(
        imputer,
        f"On hidden blocks of later hours the Imputer {verb} linear interpolation: a mean absolute "
        f"error of {totals['best']:.3f} standard deviations against {totals['linear']:.3f}.",
    )


if __name__ == "__main__":
    common.launch(main, __doc__, data={"choices": ["beijing", "etth1"], "default": "beijing"})
