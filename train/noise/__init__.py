"""Training and calibration of the network that estimates a photo's noise."""
