# Without Adam, which the blurs use, the step descends a norm that is not squared.
guidance: {low: 0.005, high: 1.0, log: true, side_power: {default: 1, gaussian_blur: 0, motion_blur: 0}}
prior_weight: {low: 0.1, high: 10.0, log: true}
