kappa: {low: 0.5, high: 5.0, log: true}
