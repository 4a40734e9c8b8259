"""Explain a recorded run, as one HTML page or as a notebook's output.

`account`, `timing`, `plans` and `diagnosis` read records into plain values, and know no markup.
`timeline`, `page` and `notebook` render those, through templates that escape every value.
"""
