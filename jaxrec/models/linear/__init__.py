"""Models whose scores are linear in a user's history."""
