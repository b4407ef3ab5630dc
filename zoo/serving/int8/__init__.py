"""Store a file's weight matrices as 8-bit integers and a scale.

The runtime turns them back into floats, and computes as before. A recurrent state therefore takes
no rounding of its own from step to step, and no data is needed to calibrate it.
"""
