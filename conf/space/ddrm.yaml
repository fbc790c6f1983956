eta: {low: 0.0, high: 1.0}
eta_b: {low: 0.3, high: 1.0}
