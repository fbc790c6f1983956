gamma_start: {low: 1.0, high: 40.0, log: true}
gamma_end: {low: 0.5, high: 20.0, log: true}
