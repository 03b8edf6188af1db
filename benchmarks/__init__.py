"""Each program here runs in the checkout's .venv, by way of tools/python.py."""
