# The temperature falls in a straight line.
name: linear
