# Logs to Weights & Biases, as well as to metrics.csv. The run is online if you are logged in, and
# offline otherwise.
name: wandb
project: qa-lightning
entity: null
group: null # With null, a multirun groups its runs under the name of its folder.
offline: false # If true, the run stays offline even when you are logged in.
log_model: false # If true, the best checkpoint is exported and saved as a W&B artifact.
log_text: false # If true, questions, contexts and answers from your own files are logged too.
