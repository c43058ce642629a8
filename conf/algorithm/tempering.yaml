# Replicas on a ladder of temperatures, which neighbours swap.
name: tempering
