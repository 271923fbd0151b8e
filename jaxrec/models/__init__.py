"""The single models, one to a file. `jaxrec.base.registry` gives them their names."""
