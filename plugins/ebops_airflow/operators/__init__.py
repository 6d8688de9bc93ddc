"""The operators. They load storage and the numerics only when they run, so that DAG files parse quickly."""
