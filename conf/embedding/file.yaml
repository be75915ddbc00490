# Lines of `word 0.1 0.2 ...`: a text file, a .gz or a .zip.
name: file
path: null
member: null # which file of a zip that holds several
