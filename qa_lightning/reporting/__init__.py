"""Breakdowns, error classes, tables, pages and the W&B dashboard."""
