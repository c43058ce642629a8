# The function problem, set to count ones.
kind: function
name: onemax
dimensions: 100
