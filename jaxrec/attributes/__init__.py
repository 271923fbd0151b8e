"""The columns of a table of users or of items, as the numbers that models learn from."""
