kind: image
path: null # left out, a noisy test card
alpha: null # smoothing
sigma: null # the noise in the picture
prior: null # adaptive, quadratic or truncated; left out, adaptive, or quadratic with alpha
noise: null # add this much noise first, and report PSNR
