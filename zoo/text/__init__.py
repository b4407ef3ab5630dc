"""One way to fold text; words and subwords. Only `words` and `subwords` need TensorFlow."""
