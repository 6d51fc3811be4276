"""Talking to Redis: connections, pipelining, pub/sub and routing. Nothing here knows of locks."""
