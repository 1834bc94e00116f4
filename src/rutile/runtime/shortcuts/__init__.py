"""Repeats a launch without planning it again.

A shortcut is a Python function that is written from one `Plan`. It checks everything that the plan's verdict rested on
and that can differ the next time, and then makes the call. It words no error: on any doubt it changes nothing, and the
launch is planned in full. So whatever the planner comes to read about a launch, a shortcut must check too.
"""
