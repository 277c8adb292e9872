"""The intermediate representation: types, index maps, expressions, primitives and graphs."""
