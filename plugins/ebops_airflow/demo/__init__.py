"""The demo: a month of real weather readings is damaged on purpose, and repaired by the real DAG."""
