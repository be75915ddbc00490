name: hmn
iterations: 4
pool_size: 16
