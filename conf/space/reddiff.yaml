prior_weight: {low: 0.01, high: 1.0, log: true}
rate: {low: 0.02, high: 0.7, log: true}
