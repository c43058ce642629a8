# Submit the command to Slurm, which starts Ray on the job's nodes.
name: slurm
nodes: null # 1
cpus: null # on each node; else whole nodes
partition: null
minutes: null # 60; at this limit the job checkpoints and is requeued
options: null # any others of sbatch, such as {account: lab}
