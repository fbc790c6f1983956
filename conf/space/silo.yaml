guidance: {low: 0.1, high: 30.0, log: true, side_power: 1}
