"""VTK algorithms, and the worker process that computes for them.

All but the worker runs in ParaView's Python, and so imports only numpy and vtkmodules.
"""
