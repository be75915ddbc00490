"""From words with their places on pages to paragraphs in reading order."""
