"""Models that speak the user's own ids: fit, recommend, evaluate, save and load."""
