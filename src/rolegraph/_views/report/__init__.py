"""Explain a recorded run, as one HTML page or as a notebook's output.

`timing`, `plans`, `conversations` and `diagnosis` read a `RunHistory` into plain values.
`timeline`, `page` and `notebook` render those, through templates that escape every value.
"""
