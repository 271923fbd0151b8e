"""The other models that the papers compare with."""
