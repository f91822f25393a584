"""What the headers do not say. Patterns are regular expressions that match a whole name.

A function goes by its source spelling, without _v2, _ptsz and the like, unless said otherwise.
The text files here add lines to the facts.
"""
