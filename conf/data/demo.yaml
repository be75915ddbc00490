# A small sample generated from templates. It needs no download, and scores on it do not predict
# scores on SQuAD.
name: demo
