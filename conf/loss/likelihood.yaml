# The negative log-likelihood of the gold answer, as in both papers.
name: likelihood
