"""The demo: real weather readings and flights are damaged on purpose, and repaired by a DAG and a command."""
