"""The lean `fit` and `predict`, strategies, optimizers and resuming."""
