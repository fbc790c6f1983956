weight: {low: 0.1, high: 10.0, log: true}
