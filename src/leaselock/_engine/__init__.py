"""Waiting, renewal, loss and cancellation, written once for every kind of lock."""
