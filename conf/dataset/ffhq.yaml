# Tests on 00000-00099; trains on 01000 and up.
name: ffhq
root: data/ffhq
limit: {default: 100, train: null}
size: 256
