"""Files to tables and back. All guessing at a format lives here, and nothing here loads JAX."""
