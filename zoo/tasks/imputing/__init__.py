"""`zoo.Imputer`: fills the gaps in a table of series."""
