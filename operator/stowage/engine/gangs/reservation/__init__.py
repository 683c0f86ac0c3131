"""Keeps room for a gang that has waited too long, so that small pods cannot take each GPU as it comes free.

`line.py` says which gang that is, `search.py` chooses that gang's nodes, and `shifting.py` exchanges them for
nodes that come free sooner.
"""
