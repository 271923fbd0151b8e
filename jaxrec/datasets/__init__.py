"""Data that jaxrec prepares or makes up."""
