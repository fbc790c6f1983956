tau: {low: 1.0e-7, high: 1.0e-3, log: true}
corrector: {choices: [true, false]}
