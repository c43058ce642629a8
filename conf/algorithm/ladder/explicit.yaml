# Fixed rungs, as listed.
name: explicit
temperatures: null
cooling: null
