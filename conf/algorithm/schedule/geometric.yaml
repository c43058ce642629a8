# β(n) = β₀ / pⁿ.
name: geometric
p: null
