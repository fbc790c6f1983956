"""Decoding and encoding, with a module for each family of image formats."""
