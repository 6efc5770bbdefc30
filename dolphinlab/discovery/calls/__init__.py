"""Finding, tracing and measuring calls."""
