texture: {low: 0.0, high: 2.0}
