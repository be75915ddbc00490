"""What is kept on disk, with its versions: checkpoints, exported models and run folders."""
