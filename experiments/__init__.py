"""Full-size runs on real data."""
