# DrQA's question encoder and output layer. The scores are bilinear in a token's state and a summary
# of the question.
# https://arxiv.org/abs/1704.00051
name: drqa
