"""Contracts and their messages, and everything that ends them."""
