"""Other engines' interfaces, so that code written for them moves by its import."""
