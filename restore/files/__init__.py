"""Reading and writing: images, weights and downloads."""
