"""Training a prior through `subdaps_turbo`'s steps, on simulated damage."""
