rate: {low: 3.0, high: 150.0, log: true, side_power: 1}
