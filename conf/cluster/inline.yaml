# This process, with no Ray.
name: inline
