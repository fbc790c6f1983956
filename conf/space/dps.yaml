# Neither form of the step is squared, so the best zeta grows with the side.
zeta: {low: 0.3, high: 15.0, log: true, side_power: 1}
normalize: {choices: [residual, gradient]}
