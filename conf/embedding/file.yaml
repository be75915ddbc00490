# Lines of `word 0.1 0.2 ...` at embedding.path: a text file, a .gz or a .zip.
name: file
