eta: {low: 0.0, high: 1.0}
cutoff: {low: 0.005, high: 0.3, log: true}
