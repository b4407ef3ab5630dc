"""The Translator."""
