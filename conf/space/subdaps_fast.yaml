prior_weight: {low: 0.1, high: 2.0, log: true}
end: {low: 0.01, high: 0.15, log: true}
