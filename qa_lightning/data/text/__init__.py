"""Tokens, subwords, stems and word shapes."""
