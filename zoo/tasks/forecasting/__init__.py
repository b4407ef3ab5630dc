"""The Forecaster.

`learning` turns a panel into a `Predictor`, which turns raw windows into forecasts along one line:

    origins -> effects (removed) -> members -> blending -> effects (restored) -> guards

`outlook` runs that line on a table, and `totals`, `explaining` and `backtesting` build on it.
"""
