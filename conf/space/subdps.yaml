defaults: [dps]
