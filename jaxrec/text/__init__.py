"""From review text, or a caller's own arrays, to a Gaussian for each user and item."""
