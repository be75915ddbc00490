"""Train a reader: `python train.py encoder=coattention decoder=ans_ptr`."""

from qa_lightning.cli.train import main

if __name__ == "__main__":
    main()
