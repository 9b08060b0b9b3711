"""Thin views: each translates a request and calls one service."""
