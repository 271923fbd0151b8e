"""From a fitted model to lists: top-k, filters, the popularity fallback and explanations."""
