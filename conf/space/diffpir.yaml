prior_weight: {low: 0.5, high: 20.0, log: true}
zeta: {low: 0.3, high: 1.0}
