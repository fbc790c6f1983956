names: [psnr, ssim, ssim_gaussian, ms_ssim]
