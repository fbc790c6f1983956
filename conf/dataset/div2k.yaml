# Tests on 0801-0900; trains on 0001-0800. Downloaded unless a root is given.
name: div2k
root: null
limit: {default: 100, train: null}
size: 768
