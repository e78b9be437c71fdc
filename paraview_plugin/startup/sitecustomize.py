"""Lets ParaView 5.11.0 load Python plugins: it imports a function that Python 3.11 removed."""

import inspect

vars(inspect).setdefault("getargspec", inspect.getfullargspec)
