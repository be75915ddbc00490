"""One adapter for each format that is not plain text: `read(data, source)` gives a document."""
