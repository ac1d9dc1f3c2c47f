"""Carrying calls to a server: addresses, failover, retries and joined sends."""
