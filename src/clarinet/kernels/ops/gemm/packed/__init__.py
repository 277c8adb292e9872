"""Products and gathers on weights that stay packed, and are expanded in registers."""
