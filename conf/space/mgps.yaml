rate: {low: 0.005, high: 0.2, log: true}
