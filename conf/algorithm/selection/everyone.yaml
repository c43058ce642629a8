# Each member once.
name: everyone
