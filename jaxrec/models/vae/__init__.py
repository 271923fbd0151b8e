"""Autoencoders: those of the two papers, and their relatives."""
