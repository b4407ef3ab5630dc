"""The ids that every target vocabulary reserves. Its own begin at 3."""

PAD, START, END = 0, 1, 2
