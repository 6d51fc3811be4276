"""The kinds of lock. Each is keys and scripts; docs/storage.md describes what they store."""
