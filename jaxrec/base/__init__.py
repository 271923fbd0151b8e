"""What every model is made of: options, queries, records and the registry."""
