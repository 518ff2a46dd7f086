data: digits
train_per_class: 20
methods:
  triplet: {objective: "triplet:Triplet"}   # margin is searched over its default range
  drt: {}
