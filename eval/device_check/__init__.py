"""`make device-check`: proves on the device that is there what cannot be tested without it."""
