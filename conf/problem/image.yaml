kind: image
path: null # left out, a noisy test card
alpha: null # smoothing
sigma: null # the noise in the picture
prior: quadratic # or truncated, which keeps edges
noise: null # add this much noise first, and report PSNR
