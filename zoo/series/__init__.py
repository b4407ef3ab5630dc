"""Tables, calendars, windows and scores. Nothing here imports TensorFlow."""
