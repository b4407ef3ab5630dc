"""The recipes' data."""

from .fetching import fetch
from .loaders import digits, google_prices, mnist, sine_series

__all__ = ["digits", "fetch", "google_prices", "mnist", "sine_series"]
