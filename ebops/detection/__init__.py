"""Tests for a fault in a batch."""
