"""Front ends: each turns one kind of model into a function of tensors."""
