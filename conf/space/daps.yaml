rate: {low: 2.0e-6, high: 2.0e-4, log: true}
tau: {low: 0.005, high: 0.05, log: true}
