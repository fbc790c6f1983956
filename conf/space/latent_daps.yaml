rate: {low: 3.0e-7, high: 2.0e-4, log: true}
momentum: {low: 0.0, high: 0.97}
