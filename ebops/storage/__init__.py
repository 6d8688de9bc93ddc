"""Warehouses and artifacts."""
