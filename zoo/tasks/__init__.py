"""Estimators that own their data preparation, training, saving and export."""
