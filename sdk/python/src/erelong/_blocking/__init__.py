"""The blocking client. It has no logic of its own: each call runs the asyncio one on a background thread."""
