# The run's folder is the only record.
name: none
