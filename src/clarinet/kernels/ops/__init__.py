"""The kernels, by family. Each template lies beside the emitter that launches it."""
