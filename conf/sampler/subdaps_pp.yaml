name: subdaps_pp
_target_: restore.samplers.SubDAPSPlusPlus
steps: 100
scales: [4, 2, 1]
tau: # Table 5.
  default: 1.0e-5
  gaussian_blur: 1.0e-4
  motion_blur: 3.0e-4
  nonlinear_blur: 1.0e-4
  gamma_blur: 1.0e-4
corrector: true
iterations: {default: null, nonlinear_blur: 100} # null is 10, or 20 in the printed variant.
variant: authors # authors or printed
max_restart_error: {default: 0.02, hdr: {default: 0.02, eval: 1.0}} # 1 is the authors' code; see docs/methods.md.
