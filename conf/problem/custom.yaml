kind: custom
source: null # file.py:name or package.module:name
params: null # keyword arguments for the objective
on_error: null # stop, or skip
timeout: null # seconds for one evaluation
