"""Compilable Python that stands in for strings, dictionaries and some library functions.

None of this runs in the interpreter. A bare `raise` hands the episode back to Python, which then
gives its own result or its own error.
"""
