# β(n) = ln(n + 1) / c.
name: logarithmic
c: null
