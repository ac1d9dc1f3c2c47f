"""The worker: it leases messages, runs a handler on each, and settles them."""
