# Move one gene elsewhere.
name: insertion
probability: null
