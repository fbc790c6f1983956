guidance: {low: 0.05, high: 200.0, log: true, side_power: 1}
gamma: {low: 2.0, high: 400.0, log: true}
