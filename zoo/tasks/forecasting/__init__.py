"""The Forecaster's parts, in the order data meets them.

`layout` sizes things from the data's shape, `windows` cuts raw windows, `features` scales them,
`network` and `training` learn from them, `blending` weighs networks against baselines and
calibrates the intervals, and `inference` joins it all from raw values to forecasts.
"""
