"""The parts of the Classifier and the Regressor.

A reader (`series` or `texts`) turns raw input into what the networks take, and has the linear
models for its kind. `training` fits the networks, and `stacking` weighs them all.
"""
