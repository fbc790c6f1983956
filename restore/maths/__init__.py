"""Arithmetic on images that knows nothing of priors, operators or devices."""
