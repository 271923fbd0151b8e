"""The `jaxrec` command: flags and printing."""
