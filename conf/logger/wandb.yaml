# Online when you are logged in, otherwise offline. metrics.csv is written too.
name: wandb
project: qa-lightning
entity: null
group: null # a multirun fills in its folder's name
offline: false # true stays offline even when you are logged in
log_model: false # keep the best checkpoint as an artifact
