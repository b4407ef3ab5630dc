"""The Classifier and the Regressor.

`learning` makes an `Ensemble`, which predicts. Its reader turns raw input into tensors, and its
members (linear models and networks) turn those into scores. `series` and `texts` each supply a
reader, linear members and the ends of a network. `targets` says what the scores mean.
"""
