"""Events, ids and splits. Nothing here loads JAX."""
