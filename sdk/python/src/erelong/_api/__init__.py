"""The calls, for asyncio. The blocking client runs these same ones."""
