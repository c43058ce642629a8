# No mutation.
name: none
