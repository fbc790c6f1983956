"""Finding a photo's blur from the photo alone."""
