prior_weight: {low: 0.05, high: 2.0, log: true}
start: {low: 0.1, high: 10.0, log: true}
