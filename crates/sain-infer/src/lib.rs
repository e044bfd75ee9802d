//! What do the neighbours say? Diagnoses, values, survival curves, markers and clusters.
