# De Bacco, Majumdar and Sollich 2015. Run with scripts/reproduce/distinct_sites.py.
seed: 0
# The paper takes one walker on each of 1,000 graphs, or of 100 at the largest size.
# Several walkers on each of fewer graphs are as precise, and much cheaper.
sizes: [1000, 10000, 100000]
graphs: [100, 20, 4]
walkers: [40, 50, 25]
main_size: 10000  # for Figs. 1 to 3
degrees: [4, 6, 8, 10, 14, 20]
linear_degrees: [4, 7, 10]  # Fig. 1
collapse_degrees: [4, 10]  # Fig. 4; Fig. 3 takes the first
longest_walk: 8  # in units of V
triangles: {size: 1000, graphs: 100, degrees: [4, 6, 10]}
quick:
  sizes: [300, 1000]
  graphs: [2, 2]
  walkers: [30, 30]
  main_size: 1000
  degrees: [4, 6, 10]
  triangles: {size: 200, graphs: 2}
