"""Suites of whole programs. NAME.py defines one for the peers, and NAME.cpp has it in Kiln."""
