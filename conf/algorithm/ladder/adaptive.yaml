# Rungs move towards equal rejection.
name: adaptive
cooling: null
