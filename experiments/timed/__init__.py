"""The contestants of the benchmark. Each measurement runs in a process of its own."""
