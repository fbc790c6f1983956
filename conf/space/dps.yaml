# The step descends a norm that is not squared, so the best zeta grows with the side.
zeta: {low: 0.1, high: 10.0, log: true, side_power: 1}
