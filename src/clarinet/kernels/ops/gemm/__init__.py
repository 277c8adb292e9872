"""Matrix products, and convolutions as implicit GEMMs.

Each of the three tiled kernels has a folder, with a main loop that calls four parts: a loader for
the input, one for the weights, the multiplication and the epilogue. A loader is a template of
macros. The emitter declares its operands and passes its path, so another storage for an operand is
another loader with the same macros.
"""
