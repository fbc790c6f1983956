defaults: [daps]
