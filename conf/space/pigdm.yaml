strength: {low: 0.05, high: 3.0, log: true}
