defaults: [subdaps_pp]
