"""`auto`: searching for members within a budget, and learning to combine them."""
