# Tests on validation images 49000-49099; trains on the training set.
name: imagenet
root: data/imagenet
limit: {default: 100, train: null}
size: 256
