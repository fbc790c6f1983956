start: {low: 20, high: 700, log: true}
